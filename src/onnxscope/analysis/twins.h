#pragma once

#include <vector>

#include "onnxscope/analysis/analysis.h"

namespace onnxscope {

// For each node, the first one that does the same to the same inputs: itself, unless it is a duplicate. An engine
// runs only one of a set of twins.
std::vector<NodeId> find_twins(const Analysis& analysis);

}  // namespace onnxscope
