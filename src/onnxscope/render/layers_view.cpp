#include <fmt/format.h>

#include <cmath>
#include <string>
#include <utility>

#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"

namespace onnxscope {
namespace {

constexpr size_t kUsualLayers = 10;

std::string error_or_mismatch(const Report::Measure& error, const std::string& mismatch) {
  return mismatch.empty() ? known_text(error, error_text) : "differs";
}

std::string place_of(const Report::TensorError& row) {
  return fmt::format("{} ({}){}", row.label, row.op_type,
                     row.name == row.label ? "" : fmt::format(", in '{}'", row.name));
}

std::string parting_line(const Report& report) {
  constexpr double kMostlyInherited = 10;
  const std::string threshold = error_text(report.layers->threshold);
  if (!report.layers->first_parting) return fmt::format("nowhere by more than {}", threshold);
  const Report::TensorError& row = report.tensors[*report.layers->first_parting];
  if (!row.mismatch.empty()) return fmt::format("at {}: {}", place_of(row), row.mismatch);
  const bool inherited = row.own_error && row.relative_error > kMostlyInherited * *row.own_error;
  return fmt::format("at {}, by {}{}", place_of(row), known_text(row.relative_error, error_text),
                     inherited ? fmt::format(". Its own error is {}: it passes on or amplifies earlier ones",
                                             error_text(*row.own_error))
                               : "");
}

Document::Section layers_summary(const Report& report) {
  const Report::Layers& layers = *report.layers;
  Document::Section summary{
      .heading = fmt::format("Layers: {} compared", counted(std::ssize(report.tensors), "tensor")),
      .lines = {{"They part", parting_line(report)}}};
  if (layers.worst) {
    const Report::TensorError& row = report.tensors[*layers.worst];
    summary.lines.push_back(
        {"Worst", fmt::format("{}: {}", place_of(row),
                              row.own_mismatch.empty() ? "its own error is " + known_text(row.own_error, error_text)
                                                       : row.own_mismatch)});
  }
  for (const auto& [label, position] :
       {std::pair("First NaN", layers.first_nan), std::pair("First infinity", layers.first_infinity),
        std::pair("float16 overflows", layers.first_overflow)}) {
    if (!position) continue;
    const Report::TensorError& row = report.tensors[*position];
    const bool in_both = row.mismatch.empty() && row.anomaly != Anomaly::kFloat16Overflow;
    summary.lines.push_back({label, fmt::format("at {}{}", place_of(row), in_both ? ", on both sides" : "")});
  }
  return summary;
}

Document::Section layers_table(const Report& report, const ViewOptions& options) {
  using Kind = Document::Column::Kind;
  Document::Section table{.columns = {{"layer", Kind::kName},
                                      {"operator", Kind::kText, 3},
                                      {"tensor", Kind::kName, 4},
                                      {"own error"},
                                      {"accumulated"},
                                      {"reference", Kind::kNumber, 1},
                                      {"candidate", Kind::kNumber, 1}}};
  const auto badness = [&](size_t i) {
    const Report::TensorError& row = report.tensors[i];
    return std::pair(row.own_mismatch.empty() ? row.own_error.value_or(0) : INFINITY, 0.);
  };
  for (const size_t i :
       heaviest_rows(table, report.tensors.size(), {.top = options.top.value_or(kUsualLayers)}, badness)) {
    const Report::TensorError& row = report.tensors[i];
    table.rows.push_back({row.label, row.op_type, row.name, error_or_mismatch(row.own_error, row.own_mismatch),
                          error_or_mismatch(row.relative_error, row.mismatch), blank_or(row.reference_us, time_text),
                          blank_or(row.candidate_us, time_text)});
  }
  return table;
}

}  // namespace

void add_layers_view(Document& document, const Report& report, const ViewOptions& options) {
  if (report.tensors.empty()) return;
  document.sections.push_back(layers_summary(report));
  document.sections.push_back(layers_table(report, options));
}

}  // namespace onnxscope
