#include "onnxscope/measure/diff.h"

#include <fmt/format.h>

#include <memory>
#include <optional>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input_options.h"
#include "cli/output.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/units.h"
#include "onnxscope/commands/any_report.h"

namespace onnxscope::cli {
namespace {

struct DiffArguments {
  Path before, after;
  std::optional<double> threshold;
  InputOptions inputs;
  Output output;
};

ExitStatus run_diff(const DiffArguments& arguments) {
  const Report before = report_of_file(arguments.before, arguments.inputs);
  Report report = diff(before, report_of_file(arguments.after, arguments.inputs));
  report.diff->before = arguments.before.native();
  report.diff->after = arguments.after.native();
  const bool crossed = arguments.threshold && exceeds(report, *arguments.threshold);
  emit(report, arguments.output);
  if (!crossed) return kDone;
  print_error(fmt::format("{} worse by more than {}", headline(report).unit == "us" ? "the latency is" : "the MACs are",
                          percent_text(*arguments.threshold)));
  return kThresholdCrossed;
}

}  // namespace

Command diff_command() {
  const auto arguments = std::make_shared<DiffArguments>();
  DiffArguments& given = *arguments;
  Command command{"diff",
                  "What changed between two saved reports, traces or models",
                  {"onnxscope diff before.json after.json",
                   "onnxscope diff main.json branch.json --fail-above 10% --format markdown",
                   "onnxscope diff model.onnx pruned.onnx --dim batch=1"},
                  {reading({"BEFORE", "", "A saved report, an onnxruntime trace, or a model, which is not run",
                            [&](const std::string& text) { given.before = text; }}),
                   reading({"AFTER", "", "Another", [&](const std::string& text) { given.after = text; }}),
                   {"--fail-above", "PERCENT",
                    "Exit with 1 when the median latency, or for models the MACs, is worse by more, beyond noise",
                    [&](const std::string& text) { given.threshold = parse_percentage(text); }}},
                  [arguments] { return run_diff(*arguments); }};
  add_input_options(command, given.inputs);
  add_output_options(command, given.output);
  return command;
}

}  // namespace onnxscope::cli
