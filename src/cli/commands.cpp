#include "cli/commands.h"

namespace onnxscope::cli {

std::vector<Command> all_commands() {
  return {
      inspect_command(),
      cost_command(),
      machine_command(),
      trace_command(),
      profile_command(),
      convert_command(),
      inspect_command(), cost_command(), machine_command(), profile_command(), convert_command(),
  };
}

}  // namespace onnxscope::cli
