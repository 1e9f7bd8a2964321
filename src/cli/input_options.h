#pragma once

#include "cli/command.h"
#include "onnxscope/analysis/inputs.h"
#include "onnxscope/measure/samples.h"

namespace onnxscope::cli {

// --dim, --shape and --value.
void add_input_options(Command& command, InputOptions& inputs);
// --data, for a command that uses one sample.
void add_data_option(Command& command, std::optional<InputSample>& data);

}  // namespace onnxscope::cli
