#pragma once

#include "onnxscope/runtime/program.h"

namespace onnxscope {

// Replaces groups of steps with single ones that pass over memory less often. Each keeps its nodes' ids.
void fuse(Program& program);

// Whether it is a DequantizeLinear whose bytes each reader may take as the weights of an integer kernel. Fusion folds
// those that none takes, so lowering need not make floats of them.
bool dequantizes_weights(const Graph& graph, const Node& node);

}  // namespace onnxscope
