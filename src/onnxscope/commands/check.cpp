#include "onnxscope/commands/check.h"

#include "onnxscope/checker/checker.h"
#include "onnxscope/commands/model_report.h"
#include "onnxscope/format/load.h"

namespace onnxscope {

Report check(const Path& path, const OperatorTable& operators) {
  return check(*load_model(path, {.no_copy = true, .external_data = ExternalData::kLeave}), path, operators);
}

Report check(const ModelProto& model, const Path& path, const OperatorTable& operators) {
  Conformance conformance =
      naming_file(path, [&] { return check_model(model, path, {.structure = {.operators = &operators}}); });
  Report report{.command = "check", .model = model_header(model, path), .warnings = std::move(conformance.warnings)};
  for (Problem& problem : conformance.problems)
    report.problems.push_back({std::move(problem.kind), std::move(problem.place), std::move(problem.message)});
  return report;
}

}  // namespace onnxscope
