#pragma once

#include "onnxscope/runtime/program.h"

namespace onnxscope {

// Replaces groups of steps with single ones that pass over memory less often. Each keeps its nodes' ids.
void fuse(Program& program);

}  // namespace onnxscope
