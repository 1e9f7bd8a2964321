#pragma once

#include <string_view>

#include "bindings/bindings.h"
#include "onnxscope/base/bytes.h"
#include "onnxscope/format/pieces.h"

namespace onnxscope::python {

// Shares a `bytes`, and copies any other buffer, since that could change. The result may be dropped on any thread.
Bytes bytes_from(nb::handle buffer);

// Shares whatever a C-contiguous buffer holds, changes and all.
Bytes borrow_buffer(nb::handle buffer);

// The very object, where `bytes` is all of one. Otherwise a copy.
nb::object to_python_bytes(const Bytes& bytes);
nb::object to_python_bytes(const Pieces& pieces);

// For text that quotes names from files: what is not UTF-8 becomes backslash escapes.
nb::str to_python_text(std::string_view text);

// Takes over a new reference from Python's C API, or throws the error that came in its place.
nb::object own_result(PyObject* result);

}  // namespace onnxscope::python
