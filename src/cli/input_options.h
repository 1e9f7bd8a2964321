#pragma once

#include "cli/command.h"
#include "onnxscope/analysis/inputs.h"

namespace onnxscope::cli {

// --dim, --shape and --value.
void add_input_options(Command& command, InputOptions& inputs);

}  // namespace onnxscope::cli
