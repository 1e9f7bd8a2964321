#pragma once

#include "bindings/bindings.h"
#include "onnxscope/graph/tensor.h"

// Between NumPy's arrays and the values that models compute with.
namespace onnxscope::python {

// Of anything that numpy.asarray takes. It borrows an array's memory where it can.
Tensor tensor_from(nb::handle array);

// None is an empty optional, and a list is a sequence.
Datum datum_from(nb::handle value);

// The arrays are writable views, so nothing else may use the datum's memory.
nb::object datum_to_python(const Datum& datum);

}  // namespace onnxscope::python
