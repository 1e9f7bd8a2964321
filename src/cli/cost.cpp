#include <memory>

#include "cli/commands.h"
#include "cli/input_options.h"
#include "cli/output.h"
#include "cli/saved_input.h"
#include "onnxscope/commands/any_report.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/saved_report.h"
#include "onnxscope/machine/machine.h"

namespace onnxscope::cli {
namespace {

struct CostArguments {
  Path model;
  CostOptions options;
  SavedInput saved;
  Output output;
};

ExitStatus run_cost(CostArguments& arguments) {
  const Path& model = arguments.model;
  std::optional<Report> report = arguments.saved.read(model, saved_costs);
  if (!report) report = count_costs(graph_of_file(model, arguments.saved.contents()), model, arguments.options);
  emit(*report, arguments.output, {arguments.options.save_shapes});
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
      {reading({"MODEL", "", "An ONNX file, or a saved report to show again",
                [&](const std::string& text) { given.model = text; }})},
      [arguments] { return run_cost(*arguments); }};
  add_input_options(command, given.options.inputs);
  add_data_option(command, given.options.data);
  command.options.push_back({"--symbolic", "", "Show every row's costs and shapes as formulas",
                             [&](const std::string&) { given.options.symbolic = given.output.view.symbolic = true; }});
  command.options.push_back({"--save-shapes", "FILE", "Save the model with the inferred shapes in it",
                             [&](const std::string& text) { given.options.save_shapes = text; }});
  command.options.push_back(
      reading({"--machine", "FILE", "Give the least latency on the machine that this file describes",
               [&](const std::string& text) { given.options.machine = load_machine(text); }}));
  given.saved.watch_options(command);
  add_grouping_options(command, given.output);
  add_output_options(command, given.output);
  return command;
}

}  // namespace onnxscope::cli
