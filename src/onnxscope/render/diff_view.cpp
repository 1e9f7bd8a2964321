#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "onnxscope/base/units.h"
#include "onnxscope/render/views.h"

namespace onnxscope {
namespace {

std::string changed_figure_text(Report::Measure figure, std::string_view unit) {
  if (!figure) return "";
  if (unit == "us") return time_text(*figure);
  const auto whole = static_cast<int64_t>(std::clamp(*figure, 0.0, 9e18));
  return unit == "bytes" ? bytes_text(whole) : count_text(whole);
}

std::string signed_percent_text(double fraction) { return (fraction > 0 ? "+" : "") + percent_text(fraction); }

std::string total_title(const std::string& name) {
  constexpr std::array<std::pair<std::string_view, const char*>, 7> kTitles = {
      {{"latency", "Median latency"},
       {"macs", "MACs"},
       {"flops", "FLOPs"},
       {"bytes", "Bytes moved"},
       {"params", "Parameters"},
       {"param_bytes", "Weights"},
       {"peak_activation_bytes", "Peak memory"}}};
  for (const auto& [key, title] : kTitles) {
    if (key == name) return title;
  }
  return name;
}

// `row` starts with what names the change.
void add_change_row(Document::Section& table, std::vector<std::string> row, const Report::Change& change, bool timed) {
  row.push_back(changed_figure_text(change.before, change.unit));
  row.push_back(changed_figure_text(change.after, change.unit));
  row.push_back(change.change ? signed_percent_text(*change.change) : "");
  if (timed) {
    row.push_back(change.change_low && change.change_high
                      ? signed_percent_text(*change.change_low) + " to " + signed_percent_text(*change.change_high)
                      : "");
  }
  row.push_back(verdict_text(change.verdict));
  table.rows.push_back(std::move(row));
}

Document::Section change_table(std::vector<Document::Column> columns, bool timed) {
  using Kind = Document::Column::Kind;
  columns.insert(columns.end(), {{"before"}, {"after"}, {"change"}});
  if (timed) columns.push_back({"95% interval", Kind::kNumber, 1});
  columns.push_back({"verdict", Kind::kText});
  return {.columns = std::move(columns)};
}

}  // namespace

std::string verdict_text(const Word<ChangeVerdict>& verdict) {
  return verdict == ChangeVerdict::kNoise ? std::string("cannot tell") : std::string(verdict);
}

Document::Section changes_table(const std::vector<Report::Change>& changes, bool timed, const ViewOptions& options) {
  using Kind = Document::Column::Kind;
  std::vector<const Report::Change*> shown;
  for (const Report::Change& change : changes) {
    if (options.top == 0 || (change.verdict != ChangeVerdict::kSame && change.verdict != ChangeVerdict::kNoise))
      shown.push_back(&change);
  }
  const char* noun = timed ? "kernel" : "node";
  Document::Section table;
  if (!shown.empty()) table = change_table({{noun, Kind::kName}, {"operator", Kind::kName, 2}}, timed);
  for (const size_t i : heaviest_rows(table, shown.size(), options, [](size_t) { return std::pair(0., 0.); })) {
    add_change_row(table, {label_of(*shown[i]), shown[i]->op_type}, *shown[i], timed);
  }
  if (const int64_t steady = std::ssize(changes) - std::ssize(shown); steady > 0) {
    table.notes.push_back(fmt::format("{} did not change{}", counted(steady, noun), timed ? " beyond noise" : ""));
  }
  return table;
}

void add_diff_view(Document& document, const Report::Diff& diff, const ViewOptions& options) {
  using Kind = Document::Column::Kind;
  const bool timed = !diff.totals.empty() && diff.totals[0].unit == "us";
  document.sections.push_back({.lines = {{"Before", diff.before}, {"After", diff.after}}});

  Document::Section totals = change_table({{"total", Kind::kText}}, timed);
  for (const Report::Change& change : diff.totals) add_change_row(totals, {total_title(change.name)}, change, timed);
  document.sections.push_back(std::move(totals));

  document.sections.push_back(changes_table(diff.kernels, timed, options));
}

void add_sweep_view(Document& document, const Report::Sweep& sweep) {
  Document::Section table{.heading = "Sweep"};
  table.columns = {{sweep.parameter},
                   {"median"},
                   {"p90"},
                   {sweep.counts_runs || sweep.parameter == Report::Sweep::kThreads ? "runs/s" : "items/s"},
                   {"speed-up"}};
  for (const Report::SweepPoint& point : sweep.points) {
    table.rows.push_back(
        {digits_text(point.value), time_text(point.median_us), time_text(point.p90_us),
         point.throughput < 1000 ? number_text(point.throughput) : digits_text(std::llround(point.throughput)),
         number_text(point.speedup) + "×"});
  }
  if (!sweep.points.empty()) {
    table.notes.push_back(fmt::format("The rest is for {}={}", sweep.parameter, sweep.points.back().value));
  }
  document.sections.push_back(std::move(table));
}

}  // namespace onnxscope
