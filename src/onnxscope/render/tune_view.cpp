#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"

namespace onnxscope {
namespace {

constexpr size_t kUsualTrials = 10, kFindingsShown = 2;

Document::Section setting_of_search(const Report& report) {
  const Report::Candidate& original = report.candidates.front();
  Document::Section section{
      .lines = {{"Model", model_text(report)},
                {"Engine", engine_line({original.engine, original.engine_version, original.provider, original.threads,
                                        report.comparison->host})},
                {"Inputs", inputs_line(report)}}};
  for (const Report::Finding& finding : report.findings | std::views::take(kFindingsShown))
    section.lines.push_back({"Found", finding.message.substr(0, finding.message.find(" ("))});
  return section;
}

std::string gain_line(const Report& report) {
  const Report::Tuning& tuning = *report.tuning;
  const Report::Candidate& best = report.candidates[tuning.best];
  const std::string before = known_text(report.candidates.front().median_us, time_text);
  if (tuning.best == 0) return fmt::format("nothing was proven faster than the model as given, at {}", before);
  // The speed-up is of turns that were taken side by side. Each median is of all turns, whenever they fell.
  const double of_medians = report.candidates.front().median_us.value_or(0) / best.median_us.value_or(1);
  const bool has_varied = of_medians < tuning.speedup_low || tuning.speedup_high.value_or(of_medians) < of_medians;
  return fmt::format("{} → {}: {} as fast (95% interval {}), {}{}", before, known_text(best.median_us, time_text),
                     times_text(tuning.speedup), interval_text(best),
                     tuning.confirmed ? "measured afresh" : "in the search, and not yet measured afresh",
                     has_varied ? ". The machine's speed varied, so trust that over the two times" : "");
}

std::string error_line(const Report::Tuning& tuning) {
  const std::string samples = tuning.judged_samples == 0 ? "made-up inputs" : counted(tuning.judged_samples, "sample");
  return fmt::format("{} on {}{}; {} is allowed", known_text(tuning.relative_error, error_text), samples,
                     tuning.calibration_samples > 0 ? " that calibration did not see" : "",
                     error_text(tuning.allowed_error));
}

std::string search_line(const Report& report) {
  const Report::Tuning& tuning = *report.tuning;
  const char* end = tuning.end == SearchEnd::kBudget ? "; the budget ended it, and a larger --budget may find more"
                    : tuning.end == SearchEnd::kInterrupted ? "; it was interrupted"
                                                            : "";
  return fmt::format("{} in {}{}", counted(std::ssize(report.candidates) - 1, "candidate"),
                     time_text(tuning.elapsed_us), end);
}

Document::Section result_of_search(const Report& report) {
  const Report::Tuning& tuning = *report.tuning;
  Document::Section section{.lines = {{"Result", gain_line(report)}}};
  if (tuning.best > 0) section.lines.push_back({"Error", error_line(tuning)});
  for (const auto& [name, effect] : tuning.changes)
    section.lines.push_back({"Done", fmt::format("{}: {}", name, effect)});
  if (!tuning.kept_in_float.empty()) section.lines.push_back({"Float", list_of(tuning.kept_in_float, 2)});
  if (!tuning.fixed_sizes.empty())
    section.lines.push_back({"Limit", "the tuned model takes only " + list_of(tuning.fixed_sizes)});
  if (!tuning.removed_inputs.empty())
    section.lines.push_back({"Limit", "the tuned model takes no value for " + list_of(tuning.removed_inputs, 3)});
  if (!tuning.saved.empty()) section.lines.push_back({"Saved", tuning.saved});
  section.lines.push_back({"Search", search_line(report)});
  return section;
}

std::string outcome_text(const Word<TrialOutcome>& outcome) {
  return outcome == TrialOutcome::kBeaten    ? "improved on"
         : outcome == TrialOutcome::kNoGain  ? "did not help"
         : outcome == TrialOutcome::kInexact ? "too inexact"
         : outcome == TrialOutcome::kUntimed ? "not timed"
                                             : std::string(outcome);
}

// The best first, and then by speed.
Document::Section trials_table(const Report& report, const ViewOptions& options) {
  using Kind = Document::Column::Kind;
  std::vector<const Report::Candidate*> ran;
  for (const Report::Candidate& row : report.candidates) {
    if (!row.reference && row.failure.empty()) ran.push_back(&row);
  }
  Document::Section table{.columns = {{"tried", Kind::kName},
                                      {"speed-up"},
                                      {"95% interval", Kind::kNumber, 1},
                                      {"error"},
                                      {"outcome", Kind::kText}}};
  const auto merit = [&](size_t i) {
    return std::pair(ran[i]->outcome == TrialOutcome::kBest ? 1. : 0., ran[i]->speedup.value_or(0));
  };
  for (const size_t i : heaviest_rows(table, ran.size(), {.top = options.top.value_or(kUsualTrials)}, merit)) {
    const Report::Candidate& row = *ran[i];
    table.rows.push_back({row.label, blank_or(row.speedup, times_text), interval_text(row),
                          row.mismatch.empty() ? blank_or(row.relative_error, error_text) : "differs",
                          outcome_text(row.outcome)});
  }
  return table;
}

// One line for each reason.
Document::Section failed_trials(const Report& report, const ViewOptions& options) {
  constexpr size_t kMostQuoted = 150;
  Document::Section section;
  std::vector<std::string_view> given;
  for (const Report::Candidate& row : report.candidates) {
    const std::string& reason = row.failure.empty() ? row.mismatch : row.failure;
    if (reason.empty() || std::ranges::count(given, reason) > 0) continue;
    given.emplace_back(reason);
    const size_t end = options.top == 0 ? std::string::npos : reason.find(' ', kMostQuoted);
    section.lines.push_back(
        {row.failure.empty() ? "Differs" : "Failed",
         fmt::format("{}: {}{}", row.label, reason.substr(0, end), end < reason.size() ? " …" : "")});
  }
  return section;
}

Document::Section code_section(std::string_view code) {
  Document::Section section{.heading = "To run it"};
  for (size_t end = 0; !code.empty(); code.remove_prefix(std::min(end + 1, code.size()))) {
    end = std::min(code.find('\n'), code.size());
    section.code.emplace_back(code.substr(0, end));
  }
  return section;
}

}  // namespace

void add_tune_view(Document& document, const Report& report, const ViewOptions& options) {
  document.sections.push_back(setting_of_search(report));
  document.sections.push_back(result_of_search(report));
  document.sections.push_back(trials_table(report, options));
  document.sections.push_back(failed_trials(report, options));
  if (report.tuning->best > 0) document.sections.push_back(code_section(report.tuning->code));
}

}  // namespace onnxscope
