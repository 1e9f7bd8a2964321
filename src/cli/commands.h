#pragma once

#include "cli/command.h"

namespace onnxscope::cli {

Command inspect_command();
Command check_command();
Command cost_command();
Command compare_command();
Command tune_command();
Command diff_command();
Command llm_command();
Command machine_command();
Command trace_command();
Command profile_command();
Command rewrite_command();
Command convert_command();

// In the order of the help.
std::vector<Command> all_commands();

}  // namespace onnxscope::cli
