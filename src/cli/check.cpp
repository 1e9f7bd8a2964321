#include "onnxscope/commands/check.h"

#include <memory>

#include "cli/commands.h"
#include "cli/output.h"

namespace onnxscope::cli {
namespace {

struct CheckArguments {
  Path model;
  Output output;
};

ExitStatus run_check(const CheckArguments& arguments) {
  Report report = check(arguments.model);
  emit(report, arguments.output);
  return report.problems.empty() ? kDone : kThresholdCrossed;
}

}  // namespace

Command check_command() {
  const auto arguments = std::make_shared<CheckArguments>();
  CheckArguments& given = *arguments;
  Command command{"check",
                  "All that the standard forbids in a model; exit status 1 if there is any",
                  {"onnxscope check model.onnx", "onnxscope check model.onnx --format json"},
                  {reading({"MODEL", "", "An ONNX file", [&](const std::string& text) { given.model = text; }})},
                  [arguments] { return run_check(*arguments); }};
  add_output_options(command, given.output);
  return command;
}

}  // namespace onnxscope::cli
