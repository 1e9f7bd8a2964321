#include "onnxscope/engines/builtin/attribution.h"

#include <algorithm>
#include <tuple>

namespace onnxscope {

Attribution recorded_attribution(const Timeline& timeline, const Analysis& analysis) {
  const auto weight = [&](int64_t id) {
    const NodeCost& cost = analysis.concrete.inference.costs[id];
    return std::tuple(cost.macs.constant().value_or(0), cost.flops.constant().value_or(0));
  };
  Attribution attribution;
  std::vector<bool> taken(analysis.graph->nodes().size());
  for (const Timeline::Kernel& kernel : timeline.kernels) {
    KernelMatch& match = attribution.kernels.emplace_back(KernelMatch{KernelRole::kLayout, MatchBasis::kEngine});
    if (kernel.nodes.empty()) continue;
    match.role = KernelRole::kCompute;
    match.chief = static_cast<NodeId>(*std::ranges::max_element(kernel.nodes, {}, weight));
    const NodeCost& cost = analysis.concrete.inference.costs[match.chief];
    if (cost.flops != 0 && is_floating(cost.mac_type) && bit_width(cost.mac_type) < 32)
      match.arithmetic = DataType::kFloat32;  // the kernels widen
    for (const int64_t id : kernel.nodes) {
      if (!taken[id]) match.nodes.push_back(static_cast<NodeId>(id));
      taken[id] = true;
    }
    std::ranges::sort(match.nodes);
  }
  return attribution;
}

}  // namespace onnxscope
