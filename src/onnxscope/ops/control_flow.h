#pragma once

#include <vector>

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

// An error where the node lacks it.
ScopeId subgraph_of(const Node& node, std::string_view attribute);

struct ScanLayout {
  bool batched;  // the form of opset 8: axes count from after the batch's, and input 0 holds the lengths
  int states;
  std::vector<int64_t> input_axes, input_directions, output_axes, output_directions;  // one for each that is scanned
};

ScanLayout scan_layout(const Node& node, const Attributes& attributes);

}  // namespace onnxscope
