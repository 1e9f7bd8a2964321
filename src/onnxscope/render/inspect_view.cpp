#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"
#include "onnxscope/report/folded_values.h"

namespace onnxscope {
namespace {

using ColumnKind = Document::Column::Kind;

Document::Section model_summary(const Report& report) {
  const Report::Model& model = *report.model;
  Document::Section summary{.lines = {{"Model", model_text(report)}}};
  if (!model.producer.empty()) summary.lines.push_back({"Producer", model.producer});
  std::vector<std::string> opsets{fmt::format("IR {}", model.ir_version)};
  for (const Report::Property& opset : model.opsets) opsets.push_back(opset.key + " " + opset.value);
  summary.lines.push_back({"Versions", list_of(opsets)});
  if (model.functions > 0)
    summary.lines.push_back({"Functions", counted(model.functions, "local function") + ", inlined"});
  summary.lines.push_back({"Parameters", fmt::format("{} ({})", digits_text(report.totals->params),
                                                     bytes_text(report.totals->param_bytes))});
  std::vector<std::string> keys;
  keys.reserve(model.metadata.size());
  for (const Report::Property& entry : model.metadata) keys.push_back(entry.key);
  if (!keys.empty()) summary.lines.push_back({"Metadata", list_of(keys)});
  return summary;
}

Document::Section value_table(std::string title, const std::vector<Report::Value>& all, const ViewOptions& options) {
  const std::vector<Report::Value> values = folded_values(all);
  Document::Section table{
      .columns = {{std::move(title), ColumnKind::kName}, {"type", ColumnKind::kName}, {"shape", ColumnKind::kName}}};
  for (const size_t i : heaviest_rows(table, values.size(), options, [](size_t) { return std::pair(0., 0.); })) {
    const Report::Value& value = values[i];
    table.rows.push_back({value.name, value.dtype.empty() ? std::string(kUnknownText) : value.dtype,
                          shape_text(value.shape_formula ? value.shape_formula : value.shape)});
  }
  return table;
}

Document::Section operator_counts(const Report& report) {
  std::vector<Report::Group> groups = report.groups;
  std::ranges::stable_sort(groups, std::greater(), &Report::Group::count);
  std::vector<std::string> counts;
  counts.reserve(groups.size());
  for (const Report::Group& group : groups) counts.push_back(fmt::format("{}×{}", group.name, group.count));
  return {.lines = {{"Operators", list_of(counts, counts.size())}}};
}

Document::Section weight_type_table(const Report& report) {
  Document::Section table{.columns = {{"weight type", ColumnKind::kText}, {"tensors"}, {"params"}, {"bytes"}}};
  for (const Report::TypeShare& share : report.types) {
    if (share.tensors == 0) continue;
    table.rows.push_back(
        {share.dtype, digits_text(share.tensors), count_text(share.params), bytes_text(share.param_bytes)});
  }
  return table;
}

Document::Section weight_table(const Report& report, ViewOptions options) {
  const bool were_read =
      std::ranges::any_of(report.weights, [](const Report::Weight& w) { return w.zeros.has_value(); });
  Document::Section table{
      .columns = {
          {"weight", ColumnKind::kName}, {"type", ColumnKind::kText, 2}, {"shape", ColumnKind::kText, 3}, {"bytes"}}};
  if (were_read) table.columns.insert(table.columns.end(), {{"min"}, {"max"}, {"zeros"}, {"note", ColumnKind::kName}});
  if (!options.top && !were_read) options.top = 5;
  const auto note_of = [&](size_t i) {
    const Report::Weight& weight = report.weights[i];
    std::vector<std::string> notes;
    if (weight.nans > 0) notes.push_back(fmt::format("{} NaN", *weight.nans));
    if (weight.infinities > 0) notes.push_back(fmt::format("{} infinite", *weight.infinities));
    if (!weight.duplicate_of.empty()) notes.push_back("same as " + weight.duplicate_of);
    for (const int64_t axis : weight.two_of_four_axes) notes.push_back(fmt::format("2:4 along axis {}", axis));
    if (weight.zero_block_share) {
      notes.push_back(fmt::format("{} of {} blocks are zero", percent_text(*weight.zero_block_share),
                                  fmt::join(weight.zero_block, "×")));
    }
    return list_of(notes);
  };
  const auto rank = [&](size_t i) {
    const Report::Weight& weight = report.weights[i];
    return std::pair(weight.nans > 0 || weight.infinities > 0 ? 1. : 0., static_cast<double>(weight.bytes));
  };
  const auto short_number = [](double value) { return fmt::format("{:.3g}", value); };
  for (const size_t i : heaviest_rows(table, report.weights.size(), options, rank)) {
    const Report::Weight& weight = report.weights[i];
    std::vector<std::string> row{weight.value.name, weight.value.dtype, shape_text(weight.value.shape),
                                 bytes_text(weight.bytes)};
    if (were_read) {
      row.insert(row.end(), {known_text(weight.min, short_number), known_text(weight.max, short_number),
                             known_text(weight.zeros, count_text), note_of(i)});
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace

void add_inspect_view(Document& document, const Report& report, const ViewOptions& options) {
  if (!report.model || !report.totals) return;
  document.sections.push_back(model_summary(report));
  document.sections.push_back(value_table("input", report.model->inputs, options));
  document.sections.push_back(value_table("output", report.model->outputs, options));
  document.sections.push_back(operator_counts(report));
  document.sections.push_back(weight_type_table(report));
  document.sections.push_back(weight_table(report, options));
}

}  // namespace onnxscope
