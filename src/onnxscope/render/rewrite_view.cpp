#include <fmt/format.h>

#include <utility>

#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"

namespace onnxscope {
namespace {

std::string tensors_line(const std::vector<Report::Value>& values) {
  std::vector<std::string> texts;
  texts.reserve(values.size());
  for (const Report::Value& value : values) texts.push_back(value.name + " " + shape_text(value.shape));
  return list_of(texts, 3);
}

std::string check_line(const Report::RewriteCheck& check) {
  if (!check.passed) return fmt::format("failed on {}: {}", check.engine, check.objection);
  return fmt::format("agrees on {} in {}: error {:.2g}, of {:.2g} allowed", check.engine, counted(check.runs, "run"),
                     check.relative_error.value_or(0), check.tolerance);
}

Document::Section summary_lines(const Report& report) {
  const Report::Rewriting& summary = *report.rewriting;
  const Report::Model model = report.model.value_or(Report::Model());
  Document::Section section{
      .lines = {{"From", summary.source},
                {"To", summary.saved ? model.path : model.path + " was not written"},
                {"Nodes", fmt::format("{} → {}", digits_text(summary.nodes_before), digits_text(summary.nodes_after))},
                {"Tensors", fmt::format("{} → {}", bytes_text(summary.tensor_bytes_before),
                                        bytes_text(summary.tensor_bytes_after))},
                {"Inputs", tensors_line(model.inputs)},
                {"Outputs", tensors_line(model.outputs)}}};
  if (summary.check) section.lines.push_back({"Check", check_line(*summary.check)});
  if (report.rewrites.empty()) section.notes.emplace_back("No pass found anything to change");
  return section;
}

Document::Section operator_counts_table(const Report::Rewriting& summary, const ViewOptions& options) {
  std::vector<Report::OperatorCount> changed = summary.operators;
  std::erase_if(changed, [](const Report::OperatorCount& row) { return row.before == row.after; });
  Document::Section table{.columns = {{"operator", Document::Column::Kind::kName}, {"before"}, {"after"}}};
  for (const size_t i : heaviest_rows(table, changed.size(), options, [](size_t) { return std::pair(0., 0.); }))
    table.rows.push_back({changed[i].op_type, digits_text(changed[i].before), digits_text(changed[i].after)});
  return table;
}

}  // namespace

void add_rewrite_view(Document& document, const Report& report, const ViewOptions& options) {
  document.sections.push_back(summary_lines(report));
  Document::Section passes{.columns = {{"pass", Document::Column::Kind::kText}, {"count"}}};
  for (const Report::Rewrite& row : report.rewrites) passes.rows.push_back({row.pass, digits_text(row.count)});
  document.sections.push_back(std::move(passes));
  document.sections.push_back(operator_counts_table(*report.rewriting, options));
}

}  // namespace onnxscope
