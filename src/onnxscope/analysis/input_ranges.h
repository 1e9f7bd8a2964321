#pragma once

#include <unordered_map>

#include "onnxscope/analysis/demands.h"

namespace onnxscope {

// What the elements of the model's inputs may be, for every node that they reach to accept them. It walks the graph
// backwards once, carrying each demand through views, casts and arithmetic. An input that nothing restricts is absent.
std::unordered_map<ValueId, Ranges> input_ranges(const Graph& graph, const Inference& inference);

}  // namespace onnxscope
