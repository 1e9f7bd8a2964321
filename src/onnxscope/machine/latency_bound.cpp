#include "onnxscope/machine/latency_bound.h"

#include <algorithm>
#include <map>
#include <vector>

#include "onnxscope/analysis/twins.h"
#include "onnxscope/base/text.h"
#include "onnxscope/machine/least_work.h"
#include "onnxscope/machine/roofs.h"

namespace onnxscope {
namespace {

// The nodes on the way from the data to an output. What follows from weights and shapes alone is folded.
std::vector<bool> find_needed_nodes(const Analysis& analysis) {
  const Graph& graph = *analysis.graph;
  std::vector<bool> needed(graph.nodes().size());
  std::vector<ValueId> pending = graph.main().outputs;
  while (!pending.empty()) {
    const ValueId value = pending.back();
    pending.pop_back();
    if (value == kAbsent || analysis.origins[value] != Origin::kData) continue;
    const NodeId id = graph.value(value).producer;
    if (id == kAbsent || needed[id]) continue;
    needed[id] = true;
    const Node& node = graph.node(id);
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
    if (branches_on_data(analysis, node)) continue;
    for (const Attribute& attribute : node.attributes) {
      if (attribute.subgraph == kAbsent || analysis.concrete.runs[attribute.subgraph] == 0) continue;
      const std::vector<ValueId>& outputs = graph.scope(attribute.subgraph).outputs;
      pending.insert(pending.end(), outputs.begin(), outputs.end());
    }
  }
  return needed;
}

// The narrowest type that the value had on its way through conversions and moves.
DataType type_before_widening(const Analysis& analysis, ValueId value) {
  constexpr int kMostSteps = 8;
  DataType type = analysis.fact(value).type;
  for (int step = 0; step < kMostSteps && analysis.graph->value(value).producer != kAbsent; ++step) {
    const Node& node = analysis.graph->node(analysis.graph->value(value).producer);
    const bool keeps_values =
        analysis.concrete.inference.costs[node.id].flops == 0 || node.op_type.starts_with("Dequantize");
    if (!keeps_values || !node.has_input(0) || node.is("ConstantOfShape")) break;
    value = node.inputs[0];
    const int bits = bit_width(analysis.fact(value).type);
    if (bits > 0 && bits < bit_width(type)) type = analysis.fact(value).type;
  }
  return type;
}

class LatencyBound {
 public:
  LatencyBound(const Analysis& analysis, Roofs& roofs) : analysis_(analysis), roofs_(roofs) {}

  void add(const Node& node) {
    const NodeCost cost = analysis_.concrete.of(node);
    if (cost.why_unknown || cost.macs.constant() <= 0) return;
    arithmetic_us_ += fastest_us(node, 2 * static_cast<double>(*cost.macs.constant()), cost.mac_type);
    for (size_t i = 0; i < node.inputs.size(); ++i) add_weight(node, i);
  }

  double us() const {
    double bytes = 0;
    for (const auto& [weight, read] : weight_bytes_) bytes += read;
    return std::max(arithmetic_us_, roofs_.reading_us(bytes));
  }

 private:
  // An engine may compute in the type of either operand, and in integers where the weights are quantised in blocks.
  double fastest_us(const Node& node, double flops, DataType stated) {
    std::vector<DataType> types{stated};
    for (size_t i = 0; i < std::min<size_t>(node.inputs.size(), 2); ++i) {
      const DataType type = node.has_input(i) ? type_before_widening(analysis_, node.inputs[i]) : stated;
      if (bit_width(type) > 0 && bit_width(type) < bit_width(stated)) types.push_back(type);
    }
    if (contains_any(node.op_type, {"QMoE"})) types.push_back(DataType::kInt8);

    const double needed = share_of_needed_macs(analysis_, node);
    const double in_floats = std::min(needed, share_after_winograd(analysis_, node));
    const auto us_in = [&](DataType type) {
      return roofs_.arithmetic_us(flops * (is_floating(type) ? in_floats : needed), type).value_or(0);
    };
    double us = us_in(stated);
    if (bit_width(stated) < 32) us = std::min(us, us_in(DataType::kFloat32));
    for (const DataType type : types) us = std::min(us, us_in(type));
    return us;
  }

  void add_weight(const Node& node, size_t index) {
    if (!node.has_input(index) || analysis_.origins[node.inputs[index]] > Origin::kConstant) return;
    const ValueId weight = node.inputs[index], source = forms_of_constant(analysis_, weight).back();
    if (analysis_.origins[source] != Origin::kStored) return;
    double& bytes = weight_bytes_[source];
    bytes = std::max(bytes, needed_input_bytes(analysis_, node, index) * share_of_smallest_form(analysis_, weight));
  }

  const Analysis& analysis_;
  Roofs& roofs_;
  double arithmetic_us_ = 0;
  std::map<ValueId, double> weight_bytes_;
};

}  // namespace

void bound_latency(Report& report, const Analysis& analysis) {
  if (!report.machine || !report.totals) return;
  Roofs roofs(*report.machine, std::nullopt);
  LatencyBound bound(analysis, roofs);
  const std::vector<bool> needed = find_needed_nodes(analysis);
  const std::vector<NodeId> twins = find_twins(analysis);
  std::vector<bool> counted(twins.size());
  for (const Node& node : analysis.graph->nodes()) {
    if (!needed[node.id] || counted[twins[node.id]]) continue;
    counted[twins[node.id]] = true;
    bound.add(node);
  }
  if (bound.us() > 0) report.totals->latency_bound_us = bound.us();
  for (Warning& warning : roofs.warnings()) report.warnings.push_back(std::move(warning));
}

}  // namespace onnxscope
