#include "onnxscope/engines/builtin/attribution.h"

#include <algorithm>
#include <tuple>

#include "onnxscope/graph/attributes.h"

namespace onnxscope {
namespace {

// Where the model states floats.
bool multiplies_bytes(const Timeline::Kernel& kernel, const Node& chief) {
  if (chief.is("Conv") || chief.is("Gemm") || chief.is("MatMul")) return kernel.op_type.starts_with('Q');
  if (chief.op_type != "MatMulNBits") return false;
  const Attributes attributes(chief);
  return attributes.integer("accuracy_level", 0) == 4 && attributes.integer("bits", 4) == 4;
}

}  // namespace

Attribution recorded_attribution(const Timeline& timeline, const Analysis& analysis) {
  const auto weight = [&](int64_t id) {
    const NodeCost& cost = analysis.concrete.inference.costs[id];
    const Node& node = analysis.graph->node(static_cast<NodeId>(id));
    const bool only_converts = node.is("QuantizeLinear") || node.is("DequantizeLinear");
    return std::tuple(cost.macs.constant().value_or(0), !only_converts, cost.flops.constant().value_or(0));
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
    if (multiplies_bytes(kernel, analysis.graph->node(match.chief))) match.arithmetic = DataType::kInt8;
    for (const int64_t id : kernel.nodes) {
      if (!taken[id]) match.nodes.push_back(static_cast<NodeId>(id));
      taken[id] = true;
    }
    std::ranges::sort(match.nodes);
  }
  return attribution;
}

}  // namespace onnxscope
