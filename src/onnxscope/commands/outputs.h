#pragma once

#include <span>

#include "onnxscope/base/file.h"

namespace onnxscope {

// Throws unless each of `outputs` can be written, is named once, and would replace nothing that `inputs` stand for: a
// file, a model with its external data, or what a folder holds apart from reports. Empty paths are passed over.
void check_outputs(std::span<const Path> outputs, std::span<const Path> inputs);

}  // namespace onnxscope
