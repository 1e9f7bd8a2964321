#include <fmt/format.h>

#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"

namespace onnxscope {
namespace {

std::string peak_memory_text(const Report& report) {
  const Report::Count peak = report.totals->peak_activation_bytes;
  if (!report.memory || !report.memory->peak_node) return known_text(peak, bytes_text);
  std::vector<std::string> alive;
  for (const Report::LiveValue& value : report.memory->alive_at_peak) {
    alive.push_back(fmt::format("{} ({})", value.name, bytes_text(value.bytes)));
  }
  return fmt::format("{}{} at {}: {}", peak ? "" : "at least ", bytes_text(report.memory->peak_bytes_at_least),
                     label_of(report.nodes[*report.memory->peak_node]), list_of(alive, 2));
}

Document::Section cost_summary(const Report& report, const ViewOptions& options) {
  constexpr size_t kLongestFormula = 200;
  const Report::Totals& totals = *report.totals;
  Document::Section summary{.lines = {{"Model", model_text(report)}}};
  const auto add = [&](std::string label, std::string text) {
    if (!text.empty()) summary.lines.push_back({std::move(label), std::move(text)});
  };
  add("Dimensions", dimensions_text(report));
  add("MACs", macs_text(totals));
  if (!totals.macs || totals.macs_formula != std::to_string(*totals.macs)) {
    const bool fits = options.symbolic || totals.macs_formula.size() <= kLongestFormula;
    add("Formula", fits ? totals.macs_formula : "a long one: --symbolic shows it");
  }
  std::vector<std::string> by_type;
  for (const Report::TypeShare& share : report.types) {
    if (share.macs != 0) by_type.push_back(fmt::format("{} {}", known_text(share.macs, count_text), share.dtype));
  }
  if (by_type.size() > 1) add("By type", list_of(by_type));
  add("FLOPs", totals.flops ? (totals.uncounted_nodes > 0 ? "at least " : "") + digits_text(*totals.flops)
                            : "it depends on the data");
  add("Parameters", fmt::format("{} ({})", digits_text(totals.params), bytes_text(totals.param_bytes)));
  add("Peak memory", peak_memory_text(report));
  if (totals.kv_cache_bytes) add("KV cache", bytes_text(*totals.kv_cache_bytes));
  if (totals.latency_bound_us && report.machine) {
    add("Latency", fmt::format("at least {} on {}", time_text(*totals.latency_bound_us), report.machine->name));
  }
  return summary;
}

Document::Section node_table(const Report& report, const ViewOptions& options) {
  using Kind = Document::Column::Kind;
  Document::Section table;
  const Kind figure = options.symbolic ? Kind::kName : Kind::kNumber;
  table.columns = {{"node", Kind::kName},
                   {"operator", Kind::kText, 1},
                   {"MACs", figure},
                   {"share"},
                   {"FLOPs", figure, 5},
                   {"params", Kind::kNumber, 2},
                   {"bytes", figure, 4},
                   {"FLOP/B", Kind::kNumber, 6},
                   {"output", Kind::kName, options.symbolic ? 0 : 3}};
  const auto weight = [&](size_t id) {
    const Report::Node& node = report.nodes[id];
    return std::pair(static_cast<double>(node.macs.value_or(INT64_MAX)), static_cast<double>(node.flops.value_or(0)));
  };
  const auto cell = [&](const Report::Count& count, const std::string& formula, std::string (*format)(int64_t)) {
    return options.symbolic && !formula.empty() ? formula : known_text(count, format);
  };
  const auto total = static_cast<double>(report.totals->macs.value_or(0));
  for (const size_t id : heaviest_rows(table, report.nodes.size(), options, weight)) {
    const Report::Node& node = report.nodes[id];
    const Report::Value output = node.outputs.empty() ? Report::Value{} : node.outputs[0];
    table.rows.push_back({label_of(node), node.op_type, cell(node.macs, node.macs_formula, count_text),
                          node.macs && total > 0 ? percent_text(static_cast<double>(*node.macs) / total) : "",
                          cell(node.flops, node.flops_formula, count_text), count_text(node.params),
                          cell(node.bytes, node.bytes_formula, bytes_text),
                          node.intensity ? number_text(*node.intensity) : "",
                          shape_text(options.symbolic && output.shape_formula ? output.shape_formula : output.shape)});
  }
  return table;
}

}  // namespace

void add_cost_view(Document& document, const Report& report, const ViewOptions& options) {
  document.sections.push_back(cost_summary(report, options));
  if (!report.groups.empty()) return add_groups_view(document, report, options);
  document.sections.push_back(node_table(report, options));
}

}  // namespace onnxscope
