#pragma once

#include <nanobind/nanobind.h>

namespace onnxscope::python {

namespace nb = nanobind;

void bind_errors(nb::module_& core);

}  // namespace onnxscope::python
