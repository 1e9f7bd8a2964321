#include "cli/commands.h"

namespace onnxscope::cli {

std::vector<Command> all_commands() {
  return {inspect_command(), check_command(), cost_command(), profile_command(), tune_command(),    compare_command(),
          llm_command(),     trace_command(), diff_command(), rewrite_command(), convert_command(), machine_command()};
}

}  // namespace onnxscope::cli
