#pragma once

#include <span>

#include "onnxscope/base/file.h"

namespace onnxscope {

// For the start of long work. Throws, naming `output`, unless a file can be written there and is none of `inputs`,
// under any name. "-", a pipe and a device may be written. Empty and missing inputs are passed over.
void check_output_path(const Path& output, std::span<const Path> inputs = {});

// Only the second half of that, for many outputs at once.
void check_inputs_are_spared(std::span<const Path> outputs, std::span<const Path> inputs);

}  // namespace onnxscope
