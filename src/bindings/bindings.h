#pragma once

#include <nanobind/nanobind.h>

namespace onnxscope::python {

namespace nb = nanobind;

void bind_checker(nb::module_& core);
void bind_compose(nb::module_& core);
void bind_cost(nb::module_& core);
void bind_report(nb::module_& core);
void bind_errors(nb::module_& core);
void bind_messages(nb::module_& core);
void bind_onnx(nb::module_& core);
void bind_profile(nb::module_& core);
void bind_rewrite(nb::module_& core);
void bind_runtime(nb::module_& core);
void bind_trace(nb::module_& core);
void bind_trace_analysis(nb::module_& trace);

}  // namespace onnxscope::python
