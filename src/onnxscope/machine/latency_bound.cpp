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

}  // namespace

std::vector<NodeId> needed_nodes(const Analysis& analysis) {
  const std::vector<bool> needed = find_needed_nodes(analysis);
  const std::vector<NodeId> twins = find_twins(analysis);
  std::vector<bool> counted(twins.size());
  std::vector<NodeId> nodes;
  for (const Node& node : analysis.graph->nodes()) {
    if (!needed[node.id] || counted[twins[node.id]]) continue;
    counted[twins[node.id]] = true;
    nodes.push_back(node.id);
  }
  return nodes;
}

// An engine may compute in the type of either operand, and in integers where the weights are quantised in blocks.
double least_arithmetic_us(const Analysis& analysis, const Node& node, Roofs& roofs) {
  const NodeCost cost = analysis.concrete.of(node);
  if (cost.why_unknown || cost.macs.constant() <= 0) return 0;
  const DataType stated = cost.mac_type;
  std::vector<DataType> types{stated};
  for (size_t i = 0; i < std::min<size_t>(node.inputs.size(), 2); ++i) {
    const DataType type = node.has_input(i) ? type_before_widening(analysis, node.inputs[i]) : stated;
    if (bit_width(type) > 0 && bit_width(type) < bit_width(stated)) types.push_back(type);
  }
  if (contains_any(node.op_type, {"QMoE"})) types.push_back(DataType::kInt8);

  const double flops = 2 * known_amount(cost.macs), needed = share_of_needed_macs(analysis, node);
  const double in_floats = std::min(needed, share_after_winograd(analysis, node));
  const auto us_in = [&](DataType type) {
    return roofs.arithmetic_us(flops * (is_floating(type) ? in_floats : needed), type).value_or(0);
  };
  double us = us_in(stated);
  if (bit_width(stated) < 32) us = std::min(us, us_in(DataType::kFloat32));
  for (const DataType type : types) us = std::min(us, us_in(type));
  return us;
}

void note_weight_read(const Analysis& analysis, const Node& node, size_t index, std::map<ValueId, double>& bytes_read) {
  if (!node.has_input(index) || analysis.origins[node.inputs[index]] > Origin::kConstant) return;
  const ValueId weight = node.inputs[index], source = forms_of_constant(analysis, weight).back();
  if (analysis.origins[source] != Origin::kStored) return;
  double& bytes = bytes_read[source];
  bytes = std::max(bytes, needed_input_bytes(analysis, node, index) * share_of_smallest_form(analysis, weight));
}

void bound_latency(Report& report, const Analysis& analysis) {
  if (!report.machine || !report.totals) return;
  Roofs roofs(*report.machine, std::nullopt);
  double arithmetic_us = 0, weight_bytes = 0;
  std::map<ValueId, double> bytes_read;
  for (const NodeId id : needed_nodes(analysis)) {
    const Node& node = analysis.graph->node(id);
    const NodeCost cost = analysis.concrete.of(node);
    if (cost.why_unknown || cost.macs.constant() <= 0) continue;
    arithmetic_us += least_arithmetic_us(analysis, node, roofs);
    for (size_t i = 0; i < node.inputs.size(); ++i) note_weight_read(analysis, node, i, bytes_read);
  }
  for (const auto& [weight, bytes] : bytes_read) weight_bytes += bytes;
  const double least_us = std::max(arithmetic_us, roofs.reading_us(weight_bytes));
  if (least_us > 0) report.totals->latency_bound_us = least_us;
  for (Warning& warning : roofs.warnings()) report.warnings.push_back(std::move(warning));
}

}  // namespace onnxscope
