#include "onnxscope/analysis/footprint.h"

#include <algorithm>

namespace onnxscope {

std::vector<std::optional<int64_t>> node_footprints(const Analysis& analysis) {
  std::vector<Dim> bytes(analysis.graph->nodes().size());
  for (const Weight& weight : analysis.weights.used) {
    if (weight.user != kAbsent) bytes[weight.user] = bytes[weight.user] + weight.bytes;
  }
  for (const Node& node : analysis.graph->nodes()) {
    for (const ValueId output : node.outputs) {
      if (output != kAbsent && analysis.origins[output] != Origin::kStored)
        bytes[node.id] = bytes[node.id] + analysis.fact(output).bytes();
    }
  }
  std::vector<std::optional<int64_t>> footprints(bytes.size());
  std::ranges::transform(bytes, footprints.begin(), [](const Dim& size) { return size.constant(); });
  return footprints;
}

}  // namespace onnxscope
