#include "onnxscope/analysis/tally.h"

#include <algorithm>

namespace onnxscope {
namespace {

void add_cost(NodeCost& sum, const NodeCost& cost, const Dim& times) {
  sum = {sum.macs + cost.macs * times, sum.flops + cost.flops * times, sum.bytes + cost.bytes * times, cost.mac_type,
         sum.why_unknown ? sum.why_unknown : cost.why_unknown};
}

void add_scope(Tally& sum, const Graph& graph, const Inference& inference, ScopeId scope, const Dim& times) {
  sum.runs[scope] += times;
  for (const NodeId id : graph.scope(scope).nodes) {
    add_cost(sum.costs[id], inference.costs[id], times);
    for (const Attribute& attribute : graph.node(id).attributes) {
      const ScopeId inner = attribute.subgraph;
      if (inner == kAbsent || inference.executions[inner] == 0) continue;
      if (const auto followed = inference.followed.find(inner); followed != inference.followed.end()) {
        add_to(sum, followed->second, times);
      } else {
        add_scope(sum, graph, inference, inner, times * inference.executions[inner]);
      }
    }
  }
}

}  // namespace

Tally tally_of(const Graph& graph, const Inference& inference, ScopeId body) {
  Tally tally;
  add_scope(tally, graph, inference, body, 1);
  return tally;
}

bool is_decided(const Tally& tally, const Graph& graph, const Inference& inference, ScopeId body) {
  const auto opened_inside = [&](const std::string& symbol) {
    const auto open = inference.open_sizes.find(symbol);
    return open != inference.open_sizes.end() &&
           (open->second.node == graph.scope(body).owner || tally.costs.contains(open->second.node));
  };
  const auto is_open = [&](const Dim& figure) { return std::ranges::any_of(figure.symbols(), opened_inside); };
  return std::ranges::none_of(tally.runs, [&](const auto& e) { return e.second.is_unknown() || is_open(e.second); }) &&
         std::ranges::none_of(tally.costs,
                              [&](const auto& e) { return is_open(e.second.flops) || is_open(e.second.bytes); });
}

void add_to(Tally& sum, const Tally& part, const Dim& times) {
  for (const auto& [scope, runs] : part.runs) sum.runs[scope] += runs * times;
  for (const auto& [node, cost] : part.costs) add_cost(sum.costs[node], cost, times);
}

}  // namespace onnxscope
