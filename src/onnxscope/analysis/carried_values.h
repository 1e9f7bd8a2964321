#pragma once

#include <vector>

#include "onnxscope/graph/graph.h"

namespace onnxscope {

// An input of a Loop or a Scan that its body receives as it is on every trip, or slice by slice. Some exporters hand
// a body its weights in this way.
struct CarriedValue {
  size_t input;  // among the node's
  ValueId outside, inside;
  ValueId returned = kAbsent;  // the body's output that hands it on
  ValueId result = kAbsent;    // the node's output that it leaves by
};

// Empty for other nodes, and for malformed ones.
std::vector<CarriedValue> unchanged_inputs(const Graph& graph, const Node& node);

}  // namespace onnxscope
