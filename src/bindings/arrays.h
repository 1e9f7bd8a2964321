#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "bindings/bindings.h"
#include "onnxscope/base/bytes.h"
#include "onnxscope/format/data_type.h"

// NumPy arrays. In these, unlike in a file, an element narrower than a byte takes a whole one: see unpack_bits.
namespace onnxscope::python {

// From NumPy or ml_dtypes. Strings are objects.
nb::object dtype_of(DataType type);

// Throws for a dtype that ONNX does not have.
DataType data_type_of(nb::handle dtype);

// An array over `bytes`, which it keeps alive. Make it writable only where nothing else will read them.
nb::object array_over(const Bytes& bytes, DataType type, std::span<const int64_t> shape, bool writable);

// An array of `str` objects.
nb::object array_of_strings(std::span<const std::string> strings, std::span<const int64_t> shape);

struct ArrayContents {
  DataType type;
  std::vector<int64_t> shape;
  Bytes bytes;  // in C order, and the array's own memory where that is; no alignment is promised
  std::vector<std::string> strings;
};

// Of anything that numpy.asarray takes.
ArrayContents array_contents(nb::handle array);

}  // namespace onnxscope::python
