#include <nanobind/nanobind.h>

#include "bindings/bindings.h"
#include "onnxscope/base/version.h"

NB_MODULE(_core, module) {
  using namespace onnxscope::python;
  module.attr("__version__") = onnxscope::kVersion.data();
  bind_errors(module);
  bind_messages(module);
  bind_onnx(module);
  bind_report(module);
  bind_checker(module);
  bind_compose(module);
  bind_cost(module);
  bind_profile(module);
  bind_rewrite(module);
  bind_runtime(module);
  bind_trace(module);
}
