#include "onnxscope/profile/profile.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "bindings/analysis_arguments.h"
#include "bindings/keywords.h"
#include "bindings/models.h"

namespace onnxscope::python {
namespace {

OnnxruntimeOptions onnxruntime_options_from(const nb::dict& given) {
  using Settings = std::map<std::string, std::string>;
  OnnxruntimeOptions options{
      .python = path_or_empty(given["python"]),
      .provider = option_of<std::string>(given, "provider"),
      .opt_level = option_of<std::string>(given, "opt_level"),
      .provider_options = option_of<Settings>(given, "provider_options"),
      .session_options = option_of<Settings>(given, "session_options"),
      .save_trace = path_or_empty(given["save_trace"]),
      .save_optimized = path_or_empty(given["save_optimized"]),
  };
  for (const nb::handle library : given["custom_op_libraries"])
    options.custom_op_libraries.push_back(path_from(library));
  return options;
}

Report profile_model(nb::handle model, nb::handle inputs, const nb::kwargs& given) {
  const ProfileOptions options{
      .inputs = input_options_from(inputs),
      .engine = option_of<std::string>(given, "engine"),
      .threads = option_of<int>(given, "threads"),
      .runs = option_of<std::optional<int64_t>>(given, "runs"),
      .warmup = option_of<std::optional<int64_t>>(given, "warmup"),
      .counters = option_of<bool>(given, "counters"),
      .perfetto = path_or_empty(given["perfetto"]),
      .onnxruntime = onnxruntime_options_from(given),
      .default_python = path_or_empty(given["default_python"]),
  };
  Report report;
  with_graph(model, [&](const auto& graph, const Path& path, const OperatorTable& operators) {
    report = profile(graph, path, options, operators);
  });
  return report;
}

}  // namespace

void bind_profile(nb::module_& core) { core.def_submodule("profile").def("profile", profile_model); }

}  // namespace onnxscope::python
