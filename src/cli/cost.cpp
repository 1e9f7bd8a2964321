#include <memory>
#include <optional>

#include "cli/commands.h"
#include "cli/input_options.h"
#include "cli/output.h"
#include "onnxscope/analysis/annotation.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/machine/machine.h"
#include "onnxscope/machine/roofline.h"

namespace onnxscope::cli {
namespace {

struct CostArguments {
  Path model, shapes_file;
  InputOptions inputs;
  std::optional<Report::Machine> machine;
  Output output;
};

ExitStatus run_cost(const CostArguments& arguments) {
  Analysis analysis;
  Report report;
  naming_file(arguments.model, [&] {
    analysis = analyze(open_graph(arguments.model), arguments.inputs);
    report = cost_report(analysis, arguments.model, arguments.output.view.symbolic);
  });
  report.machine = arguments.machine;
  apply_roofline(report);
  if (!arguments.shapes_file.empty()) save_with_shapes(analysis, arguments.model, arguments.shapes_file);
  emit(report, arguments.output);
  return kDone;
}

}  // namespace

Command cost_command() {
  const auto arguments = std::make_shared<CostArguments>();
  CostArguments& given = *arguments;
  Command command{
      "cost",
      "What a model should cost; nothing is run",
      {"onnxscope cost model.onnx", "onnxscope cost bert.onnx --dim batch=8 --dim seq=128 --by module",
       "onnxscope cost gpt2.onnx --symbolic", "onnxscope cost model.onnx --save-shapes shaped.onnx -o cost.csv"},
      {{"MODEL", "", "An ONNX file", [&](const std::string& text) { given.model = text; }}},
      [arguments] { return run_cost(*arguments); }};
  add_input_options(command, given.inputs);
  command.options.push_back({"--symbolic", "", "Show every row's costs and shapes as formulas",
                             [&](const std::string&) { given.output.view.symbolic = true; }});
  command.options.push_back({"--save-shapes", "FILE", "Save the model with the inferred shapes in it",
                             [&](const std::string& text) { given.shapes_file = text; }});
  command.options.push_back({"--machine", "FILE", "Give the least latency on the machine that this file describes",
                             [&](const std::string& text) { given.machine = load_machine(text); }});
  add_grouping_options(command, given.output);
  add_output_options(command, given.output);
  return command;
}

}  // namespace onnxscope::cli
