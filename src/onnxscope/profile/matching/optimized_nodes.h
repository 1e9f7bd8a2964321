#pragma once

#include <vector>

#include "onnxscope/graph/graph.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// For each kernel, its node in the graph that onnxruntime saved, or kAbsent.
std::vector<NodeId> find_optimized_nodes(const Timeline& timeline, const Graph& optimized);

}  // namespace onnxscope
