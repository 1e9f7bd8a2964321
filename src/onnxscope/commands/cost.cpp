#include "onnxscope/commands/cost.h"

#include <algorithm>

#include "onnxscope/analysis/annotation.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/base/large_vector.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/checker/checker.h"
#include "onnxscope/commands/model_report.h"
#include "onnxscope/commands/modules/modules.h"
#include "onnxscope/format/load.h"
#include "onnxscope/machine/latency_bound.h"
#include "onnxscope/machine/roofline.h"
#include "onnxscope/parallel/parallel_for.h"
#include "onnxscope/report/labels.h"

namespace onnxscope {
namespace {

std::string formula_text(const Dim& formula) { return formula.is_unknown() ? "" : formula.text(); }

// In the inputs' dimensions where that is known, and otherwise in the sizes that the data decides.
std::string best_formula(const Analysis& analysis, const Dim& symbolic, const Dim& concrete) {
  if (!analysis.symbolic) return formula_text(concrete);
  return formula_text(
      analysis.confirmed(symbolic, concrete).value_or(concrete.is_constant() ? Dim::unknown() : concrete));
}

void fill_node(Report::Node& row, const Analysis& analysis, const Node& node, bool symbolic) {
  const Graph& graph = *analysis.graph;
  const NodeCost cost = analysis.concrete.of(node);
  row.id = node.id;
  row.name = node.name;
  row.op_type = node.op_type;
  row.domain = node.domain;
  if (node.scope != kMainScope) row.parent = graph.scope(node.scope).owner;
  row.executions = analysis.concrete.runs[node.scope].constant();
  row.macs = cost.macs.constant();
  row.flops = cost.flops.constant();
  row.bytes = cost.bytes.constant();
  if (row.flops && row.bytes > 0) row.intensity = static_cast<double>(*row.flops) / static_cast<double>(*row.bytes);
  if (row.executions != 0) row.live_bytes = analysis.memory.live_bytes[node.id];
  if (symbolic || !row.macs || !row.flops) {
    const NodeCost formulas = symbolic && analysis.symbolic ? analysis.symbolic->of(node) : cost;
    row.macs_formula = best_formula(analysis, formulas.macs, cost.macs);
    row.flops_formula = best_formula(analysis, formulas.flops, cost.flops);
    row.bytes_formula = best_formula(analysis, formulas.bytes, cost.bytes);
  }
  if (cost.why_unknown) {
    row.unknown_reason = *cost.why_unknown;
  } else if (!row.macs || !row.flops || !row.bytes) {
    const std::vector<std::string> open = (cost.flops + cost.bytes).symbols();
    row.unknown_reason = open.empty() ? "its size depends on the data" : "it depends on " + list_of(open);
  }
  for (const auto& [ids, values] : {std::pair(&node.inputs, &row.inputs), std::pair(&node.outputs, &row.outputs)}) {
    values->reserve(ids->size());
    for (const ValueId id : *ids) {
      if (id != kAbsent) values->push_back(value_row(analysis, id, symbolic));
    }
  }
}

struct CostSums {
  Dim macs, flops, bytes;
};

// Over the nodes that the concrete analysis could count.
CostSums add_up(const Analysis& analysis, const Costs& costs) {
  CostSums sums;
  for (const Node& node : analysis.graph->nodes()) {
    if (analysis.concrete.of(node).why_unknown) continue;
    const NodeCost cost = costs.of(node);
    sums.macs += cost.macs;
    sums.flops += cost.flops;
    if (&costs == &analysis.concrete) sums.bytes += cost.bytes;
  }
  return sums;
}

void add_totals(Report& report, const Analysis& analysis) {
  const CostSums sums = add_up(analysis, analysis.concrete);
  const CostSums formulas = analysis.symbolic ? add_up(analysis, *analysis.symbolic) : sums;
  Report::Totals totals{sums.macs.constant(), sums.flops.constant(), sums.bytes.constant(),
                        best_formula(analysis, formulas.macs, sums.macs),
                        best_formula(analysis, formulas.flops, sums.flops)};
  std::vector<std::string> left_out;
  int64_t known_macs = 0;
  for (const Node& node : analysis.graph->nodes()) {
    known_macs = checked_add(known_macs, report.nodes[node.id].macs.value_or(0));
    const auto reason = analysis.concrete.of(node).why_unknown;
    if (!reason) continue;
    ++totals.uncounted_nodes;
    if (analysis.concrete.inference.rows[node.id] != nullptr) left_out.push_back(*reason);
  }
  if (!left_out.empty()) {
    report.warnings.push_back(
        {"uncounted-nodes", fmt::format("the totals leave out {} of unknown size. The first cause: {}",
                                        counted(std::ssize(left_out), "node"), left_out[0])});
  }
  if (!totals.macs) totals.macs_at_least = known_macs;
  if (const std::vector<std::string> open = (totals.macs ? sums.flops : sums.macs).symbols(); !open.empty()) {
    const char* which =
        analysis.inputs.observed ? "the runs did not show, or not the same each time" : "only running the model tells";
    report.warnings.push_back(
        {"data-dependent-size", fmt::format("the {} depend on {}, which {}. Give a size with --dim NAME=SIZE",
                                            totals.macs ? "FLOPs" : "MACs", list_of(open, 4), which)});
  }
  if (analysis.memory.complete) totals.peak_activation_bytes = analysis.memory.peak_bytes;
  const std::vector<ValueId> cache = find_kv_cache(*analysis.graph, analysis.concrete.inference);
  Dim cache_bytes;
  for (const ValueId value : cache) cache_bytes += analysis.fact(value).bytes();
  if (!cache.empty()) totals.kv_cache_bytes = cache_bytes.constant();
  report.totals = std::move(totals);
}

void add_weights(Report& report, const Analysis& analysis) {
  std::map<DataType, Report::TypeShare> types;
  const auto share_of = [&](DataType type) -> Report::TypeShare& {
    return types.try_emplace(type, Report::TypeShare{.dtype = std::string(name_of(type)), .macs = 0}).first->second;
  };
  const auto add_params = [&](NodeId user, int64_t params) {
    report.totals->params = checked_add(report.totals->params, params);
    if (user != kAbsent) report.nodes[user].params += params;
  };
  for (const Weight& weight : analysis.weights.used) {
    add_params(weight.user, weight.elements);
    report.totals->param_bytes = checked_add(report.totals->param_bytes, weight.bytes);
    Report::TypeShare& share = share_of(weight.type);
    ++share.tensors;
    share.params += weight.elements;
    share.param_bytes += weight.bytes;
    report.weights.push_back({weight_row(analysis, weight), weight.elements, weight.bytes});
  }
  for (const auto& [node, params] : analysis.concrete.inference.attribute_params) {
    add_params(node, params);
    report.totals->param_bytes = checked_add(report.totals->param_bytes, params * static_cast<int64_t>(sizeof(float)));
  }
  for (const Report::Node& node : report.nodes) {
    if (node.macs == 0) continue;
    const NodeCost cost = analysis.concrete.of(analysis.graph->nodes()[node.id]);
    if (cost.why_unknown) continue;
    Report::Count& macs = share_of(cost.mac_type).macs;
    macs = macs && node.macs ? Report::Count(*macs + *node.macs) : std::nullopt;
  }
  for (auto& [type, share] : types) report.types.push_back(std::move(share));
}

Report::Memory memory_section(const Analysis& analysis) {
  Report::Memory memory{.peak_bytes_at_least = analysis.memory.peak_bytes};
  if (analysis.memory.peak_node != kAbsent) memory.peak_node = analysis.memory.peak_node;
  for (const ValueId value : analysis.memory.alive_at_peak) {
    memory.alive_at_peak.push_back(
        {std::string(analysis.graph->value(value).name), *analysis.fact(value).bytes().constant()});
  }
  return memory;
}

}  // namespace

std::shared_ptr<const Graph> open_graph(const Path& path) {
  return naming_file(path, [&] { return std::make_shared<const Graph>(map_model(path)); });
}

Report cost_report(const Analysis& analysis, const Path& path, bool symbolic) {
  Report report{.command = "cost", .model = model_section(analysis, path), .dimensions = dimension_rows(analysis)};
  report.warnings = analysis.warnings;
  resize_large(report.nodes, analysis.graph->nodes().size());
  parallel_for("report nodes", std::ssize(report.nodes), 4096, [&](int64_t begin, int64_t end) {
    for (int64_t id = begin; id < end; ++id)
      fill_node(report.nodes[id], analysis, analysis.graph->nodes()[id], symbolic);
  });
  add_modules(report, analysis);
  add_labels(report.nodes);
  add_totals(report, analysis);
  add_weights(report, analysis);
  report.memory = memory_section(analysis);
  return report;
}

Report count_costs(const std::shared_ptr<const Graph>& graph, const Path& path, const CostOptions& options,
                   const OperatorTable& operators) {
  std::vector<Warning> of_data;
  const InputOptions inputs =
      options.data ? with_sample(options.inputs, *options.data, *graph, of_data) : options.inputs;
  const Analysis analysis = naming_file(path, [&] { return analyze(graph, inputs, operators); });
  Report report = naming_file(path, [&] { return cost_report(analysis, path, options.symbolic); });
  report.warnings.insert(report.warnings.end(), of_data.begin(), of_data.end());
  if (auto warning = warn_of_invalid_nodes(*graph, analysis.concrete.inference)) report.warnings.push_back(*warning);
  report.machine = options.machine;
  apply_roofline(report);
  bound_latency(report, analysis);
  if (!options.save_shapes.empty()) save_with_shapes(analysis, path, options.save_shapes);
  return report;
}

}  // namespace onnxscope
