#include "onnxscope/commands/machine.h"

#include <memory>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/output.h"

namespace onnxscope::cli {
namespace {

Report measure_with_progress() {
  ProgressLine progress;
  progress.show("measuring this machine");
  return machine_report();
}

}  // namespace

Command machine_command() {
  const auto output = std::make_shared<Output>();
  Command command{"machine",
                  "This machine's compute and memory limits, measured anew and kept for `profile`",
                  {"onnxscope machine", "onnxscope machine -o server.json"},
                  {},
                  [output] {
                    Report report = measure_with_progress();
                    emit(report, *output);
                    return kDone;
                  }};
  add_output_options(command, *output);
  return command;
}

}  // namespace onnxscope::cli
