#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"
#include "onnxscope/report/folded_values.h"

namespace onnxscope {
namespace {

using Candidate = Report::Candidate;

constexpr size_t kKernelsPerCandidate = 5;

// With its place in a sweep.
std::string full_label(const Report& report, const Candidate& row) {
  return row.sweep_value ? fmt::format("{} at {}={}", row.label, report.comparison->sweep_parameter, *row.sweep_value)
                         : row.label;
}

// What all that ran have in common.
std::string common_engine_line(const Report& report) {
  std::optional<Report::Engine> common;
  for (const Candidate& row : report.candidates) {
    if (!row.failure.empty()) continue;
    if (!common)
      common = Report::Engine{row.engine, row.engine_version, row.provider, row.threads, report.comparison->host};
    if (common->name != row.engine) common->name = common->version = common->provider = "";
    if (common->threads != row.threads) common->threads.reset();
  }
  return blank_or(common, engine_line);
}

std::string turns_line(const Report::Comparison& comparison) {
  const std::string rounds = counted(comparison.rounds, "round");
  return comparison.disturbed_rounds == 0
             ? rounds
             : fmt::format("{}, {} of them disturbed by other work", rounds, digits_text(comparison.disturbed_rounds));
}

Document::Section candidates_table(const Report& report) {
  using Kind = Document::Column::Kind;
  Document::Section table{.columns = {{report.comparison->sweep_parameter},
                                      {"candidate", Kind::kName},
                                      {"median"},
                                      {"speed-up"},
                                      {"95% interval"},
                                      {"verdict", Kind::kText},
                                      {"error"}}};
  for (const Candidate& row : report.candidates) {
    const bool judged = !row.reference && row.speedup;
    const std::string verdict = !row.failure.empty() ? "failed"
                                : row.reference      ? "reference"
                                                     : verdict_text(row.verdict);
    const std::string error = !row.mismatch.empty() ? "differs" : blank_or(row.relative_error, error_text);
    table.rows.push_back({blank_or(row.sweep_value, digits_text), row.label, blank_or(row.median_us, time_text),
                          judged ? times_text(*row.speedup) : "", judged ? interval_text(row) : "", verdict,
                          judged ? error : ""});
  }
  return table;
}

Document::Section footprints_table(const Report& report) {
  Document::Section table{.columns = {{report.comparison->sweep_parameter},
                                      {"candidate", Document::Column::Kind::kName},
                                      {"first result"},
                                      {"peak memory"},
                                      {"file"}}};
  for (const Candidate& row : report.candidates) {
    table.rows.push_back({blank_or(row.sweep_value, digits_text), row.label, blank_or(row.first_result_us, time_text),
                          blank_or(row.peak_resident_bytes, bytes_text), blank_or(row.file_bytes, bytes_text)});
  }
  return table;
}

Document::Section troubles(const Report& report) {
  Document::Section section;
  for (const Candidate& row : report.candidates) {
    const auto add = [&](const char* label, const std::string& text) {
      if (!text.empty()) section.lines.push_back({label, fmt::format("{}: {}", full_label(report, row), text)});
    };
    add("Failed", row.failure);
    if (!row.objection.ends_with(row.mismatch)) add("Differs", row.mismatch);
    if (row.failure.empty()) add("Rejected", row.objection);
  }
  return section;
}

// The worst first. Outputs that are equal to the reference's are left out.
Document::Section outputs_table(const Report& report, const ViewOptions& options) {
  using Kind = Document::Column::Kind;
  std::vector<std::pair<const Candidate*, const Report::OutputError*>> differing;
  for (const Candidate& row : report.candidates) {
    for (const Report::OutputError& output : row.outputs) {
      if (output.relative_error != 0) differing.emplace_back(&row, &output);
    }
  }
  Document::Section table{.columns = {{"candidate", Kind::kName},
                                      {"output", Kind::kName},
                                      {"error"},
                                      {"max abs", Kind::kNumber, 2},
                                      {"SQNR", Kind::kNumber, 1},
                                      {"cosine"},
                                      {"same top-1"}}};
  const auto badness = [&](size_t i) { return std::pair(differing[i].second->relative_error.value_or(INFINITY), 0.); };
  for (const size_t i : heaviest_rows(table, differing.size(), options, badness)) {
    const auto& [row, output] = differing[i];
    table.rows.push_back({report.candidates.size() > 2 ? full_label(report, *row) : "", output->name,
                          output->relative_error ? error_text(*output->relative_error) : "differs",
                          blank_or(output->max_abs_error, [](double error) { return fmt::format("{:.3g}", error); }),
                          blank_or(output->sqnr_db, [](double ratio) { return fmt::format("{:.1f} dB", ratio); }),
                          blank_or(output->cosine, [](double cosine) { return fmt::format("{:.5f}", cosine); }),
                          blank_or(output->top1_agreement, percent_text)});
  }
  return table;
}

}  // namespace

std::string times_text(double ratio) { return number_text(ratio) + "×"; }

std::string interval_text(const Candidate& row) {
  return row.speedup_low && row.speedup_high
             ? fmt::format("{} to {}", number_text(*row.speedup_low), number_text(*row.speedup_high))
             : "";
}

std::string inputs_line(const Report& report) {
  const int64_t samples = report.comparison->samples;
  std::vector<std::string> shapes;
  if (report.model && report.comparison->sweep_parameter.empty()) {
    for (const Report::Value& input : folded_values(report.model->inputs))
      shapes.push_back(input.name + " " + shape_text(input.shape));
  }
  return fmt::format("{}{}{}{}", samples == 0 ? "made up" : counted(samples, "sample"),
                     samples > 1 ? ", timed on the first" : "", shapes.empty() ? "" : ": ", list_of(shapes, 3));
}

std::string error_text(double error) {
  if (error == 0) return "0";
  return error < 1e-4 ? fmt::format("{:.1e}", error) : fmt::format("{:.3g}%", 100 * error);
}

void add_compare_view(Document& document, const Report& report, const ViewOptions& options) {
  document.sections.push_back({.lines = {{"Ran on", common_engine_line(report)},
                                         {"Inputs", inputs_line(report)},
                                         {"Turns", turns_line(*report.comparison)}}});
  document.sections.push_back(candidates_table(report));
  document.sections.push_back(troubles(report));
  document.sections.push_back(footprints_table(report));
  document.sections.push_back(outputs_table(report, options));
  if (report.layers) return add_layers_view(document, report, options);
  for (const Candidate& row : report.candidates) {
    // Among many candidates, only a slowdown is explained unasked.
    const bool of_note = row.verdict == ChangeVerdict::kWorse ||
                         (row.verdict == ChangeVerdict::kBetter && report.candidates.size() == 2);
    if (row.kernels.empty() || (!of_note && !options.top)) continue;
    document.sections.push_back(changes_table(row.kernels, true, {.top = options.top.value_or(kKernelsPerCandidate)}));
    document.sections.back().heading = fmt::format("Kernels: from the reference to {}", full_label(report, row));
  }
}

}  // namespace onnxscope
