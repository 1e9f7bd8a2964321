#pragma once

#include <span>

#include "onnxscope/graph/fact.h"
#include "onnxscope/graph/graph.h"

// Constants that engines compute differently, so that no edit may settle on ours: a Cast of a number that its target
// cannot hold, and an overflow of float16, which an engine that computes in float32 never meets.
namespace onnxscope {

// Whether `output`, which the node made of `inputs`, is one. An input may be null.
bool is_disputed(const Node& node, std::span<const Fact* const> inputs, const Tensor& output);

// Takes them out of the facts of a graph's values, with all that was derived from them.
void forget_disputed(const Graph& graph, std::span<Fact> facts);

}  // namespace onnxscope
