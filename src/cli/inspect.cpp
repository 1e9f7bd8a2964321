#include <memory>

#include "cli/commands.h"
#include "cli/output.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/inspect.h"

namespace onnxscope::cli {
namespace {

struct InspectArguments {
  Path model;
  bool read_weights = false;
  Output output;
};

ExitStatus run_inspect(const InspectArguments& arguments) {
  Report report;
  naming_file(arguments.model,
              [&] { report = inspect(open_graph(arguments.model), arguments.model, arguments.read_weights); });
  emit(report, arguments.output);
  return kDone;
}

}  // namespace

Command inspect_command() {
  const auto arguments = std::make_shared<InspectArguments>();
  InspectArguments& given = *arguments;
  Command command{"inspect",
                  "What is in a model",
                  {"onnxscope inspect model.onnx", "onnxscope inspect model.onnx --weights --top 30"},
                  {reading({"MODEL", "", "An ONNX file", [&](const std::string& text) { given.model = text; }}),
                   {"--weights", "", "Read every weight for its range, zeros, sparsity, NaN and duplicates",
                    [&](const std::string&) { given.read_weights = true; }}},
                  [arguments] { return run_inspect(*arguments); }};
  add_output_options(command, given.output);
  return command;
}

}  // namespace onnxscope::cli
