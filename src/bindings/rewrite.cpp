#include "onnxscope/rewrite/rewrite.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/analysis_arguments.h"
#include "bindings/keywords.h"
#include "bindings/models.h"
#include "onnxscope/commands/rewrite_check.h"

namespace onnxscope::python {
namespace {

RewriteOptions rewrite_options_from(const InputOptions& inputs, const nb::dict& given) {
  using Names = std::vector<std::string>;
  return {.passes = option_of<std::optional<Names>>(given, "passes"),
          .skip = option_of<Names>(given, "skip"),
          .dims = inputs.dims,
          .shapes = inputs.shapes,
          .inputs = option_of<Names>(given, "inputs"),
          .outputs = option_of<Names>(given, "outputs"),
          .expose = option_of<Names>(given, "expose"),
          .inline_functions = option_of<bool>(given, "inline"),
          .inlined_functions = option_of<decltype(RewriteOptions::inlined_functions)>(given, "inlined_functions")};
}

std::optional<RewriteCheckOptions> check_options_from(const InputOptions& inputs, const nb::dict& given) {
  if (!option_of<bool>(given, "check")) return std::nullopt;
  return RewriteCheckOptions{.values = inputs.values,
                             .data = samples_from(given["data"]),
                             .engine = option_of<std::string>(given, "engine"),
                             .tolerance = option_of<std::optional<double>>(given, "tolerance"),
                             .timeout_s = option_of<std::optional<double>>(given, "timeout"),
                             .default_python = path_or_empty(given["default_python"])};
}

nb::object rewrite_model(nb::handle model, nb::handle inputs, const nb::kwargs& given) {
  const InputOptions sizes = input_options_from(inputs);
  const RewriteOptions options = rewrite_options_from(sizes, given);
  const std::optional<RewriteCheckOptions> check = check_options_from(sizes, given);
  const ModelArgument original = model_argument(model);
  const Path path = original.path.value_or(Path());
  std::shared_ptr<ModelProto> result;
  {
    const nb::gil_scoped_release released;
    naming_file(path, [&] {
      result = rewrite(original.model, options).model;
      std::vector<Warning> warnings;
      const std::string objection =
          check ? check_rewrite(original.model, path, options, result, *check, warnings).objection : "";
      if (!objection.empty()) fail(ErrorKind::kEngine, "the rewritten model fails the check: {}", objection);
    });
  }
  return to_python(std::move(result));
}

}  // namespace

void bind_rewrite(nb::module_& core) { core.def_submodule("rewrite").def("rewrite", rewrite_model); }

}  // namespace onnxscope::python
