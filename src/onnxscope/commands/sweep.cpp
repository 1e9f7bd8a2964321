#include "onnxscope/commands/sweep.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "onnxscope/advice/finding_search.h"
#include "onnxscope/advice/findings.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/units.h"
#include "onnxscope/measure/estimate.h"
#include "onnxscope/measure/line_up.h"

namespace onnxscope {
namespace {

// Throughput counts runs a second, or for a dimension its items.
Report::Sweep sweep_points(const SweepPlan& plan, const std::vector<Report>& reports) {
  Report::Sweep result{.parameter = plan.parameter};
  for (size_t i = 0; i < reports.size(); ++i) {
    const std::optional<Report::Latency>& latency = reports[i].latency;
    require(latency && latency->median_us > 0, "no run was measured with {}={}", plan.parameter, plan.values[i]);
    const double items = plan.parameter == SweepPlan::kThreads ? 1 : static_cast<double>(plan.values[i]);
    Report::SweepPoint& point = result.points.emplace_back();
    point.value = plan.values[i];
    point.median_us = *latency->median_us;
    point.p90_us = latency->p90_us.value_or(point.median_us);
    point.throughput = items * 1e6 / point.median_us;
    point.speedup = point.throughput / result.points[0].throughput;
  }
  return result;
}

void find_slower_with_threads(FindingSearch& search, const SweepPlan& plan, const std::vector<Report>& reports) {
  const auto fastest =
      std::ranges::min_element(reports, {}, [](const Report& report) { return report.latency->median_us; });
  const Report::Change change = compare_times(estimate_time(*fastest->latency), estimate_time(*reports.back().latency));
  if (change.verdict != ChangeVerdict::kWorse) return;
  const int64_t best = plan.values[fastest - reports.begin()];
  search.add({.kind = "more-threads-slower",
              .message = fmt::format("A run takes {} on {} threads, and {} on {}", time_text(*change.after),
                                     plan.values.back(), time_text(*change.before), best),
              .remedy = fmt::format("Use --threads {}", best),
              .saving_us = *change.after - *change.before});
}

// Kernels that take much longer at the last point than they would by scaling in proportion from the first.
void find_poor_scaling(FindingSearch& search, const SweepPlan& plan, const Report& first) {
  const Report& last = search.report();
  const bool threads = plan.parameter == SweepPlan::kThreads;
  const double growth = static_cast<double>(plan.values.back()) / static_cast<double>(plan.values.front());
  KernelPositions kernels;
  double first_us = 0, last_us = 0, saving_us = 0;
  for (const Counterparts& group : line_up_kernels(first, last)) {
    double before_us = 0, after_us = 0;
    for (const int64_t position : group.before) before_us += first.kernels[position].median_us;
    for (const int64_t position : group.after) after_us += last.kernels[position].median_us;
    const double ideal_us = threads ? before_us / growth : before_us * growth;
    if (group.before.empty() || after_us < 1.5 * ideal_us || !search.matters(after_us - ideal_us, 0.005)) continue;
    kernels.insert(kernels.end(), group.after.begin(), group.after.end());
    first_us += before_us;
    last_us += after_us;
    saving_us += after_us - ideal_us;
  }
  if (!search.matters(saving_us, 0.05)) return;
  search.add({"stops-scaling",
              fmt::format("From {}={} to {}, some kernels go from {} to {}, where {} would be in proportion ({})",
                          plan.parameter, plan.values.front(), plan.values.back(), time_text(first_us),
                          time_text(last_us), time_text(last_us - saving_us), search.evidence(kernels)),
              threads
                  ? "Give them more work with a larger batch, or serve several requests at once on fewer threads each"
                  : fmt::format("Split the input into pieces with a smaller {}", plan.parameter),
              saving_us, kernels});
}

}  // namespace

Report sweep(SweepPlan plan, FunctionRef<Report(int64_t value)> profile_at) {
  std::ranges::sort(plan.values);
  plan.values.erase(std::unique(plan.values.begin(), plan.values.end()), plan.values.end());
  require(plan.values.size() >= 2 && plan.values[0] >= 1,
          "a sweep of '{}' needs two or more different, positive values", plan.parameter);
  std::vector<Report> reports;
  reports.reserve(plan.values.size());
  for (const int64_t value : plan.values) reports.push_back(profile_at(value));

  Report& last = reports.back();
  last.sweep = sweep_points(plan, reports);
  FindingSearch search(last);
  if (plan.parameter == SweepPlan::kThreads) find_slower_with_threads(search, plan, reports);
  find_poor_scaling(search, plan, reports.front());
  rank_findings(last);
  return std::move(last);
}

}  // namespace onnxscope
