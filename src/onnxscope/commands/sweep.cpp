#include "onnxscope/commands/sweep.h"

#include <algorithm>
#include <set>
#include <utility>

#include "onnxscope/advice/families.h"
#include "onnxscope/advice/findings.h"
#include "onnxscope/base/error.h"
#include "onnxscope/measure/disturbance.h"

namespace onnxscope {
namespace {

// As a batch does, and a cache's length does not: it is an axis of the first output.
bool counts_produced_items(const std::string& dimension, const Report& report) {
  if (!report.model || report.model->outputs.empty()) return false;
  const Report::Extents& shape = report.model->outputs.front().shape_formula;
  return shape && std::ranges::count(*shape, Report::Extent(dimension)) > 0;
}

Report::Sweep sweep_points(const SweepPlan& plan, const std::vector<Report>& reports) {
  Report::Sweep result{.parameter = plan.parameter,
                       .counts_runs = !counts_produced_items(plan.parameter, reports.back())};
  for (size_t i = 0; i < reports.size(); ++i) {
    const std::optional<Report::Latency>& latency = reports[i].latency;
    require(latency && latency->median_us > 0, "no run was measured with {}={}", plan.parameter, plan.values[i]);
    const double items = result.counts_runs ? 1 : static_cast<double>(plan.values[i]);
    Report::SweepPoint& point = result.points.emplace_back();
    point.value = plan.values[i];
    point.median_us = *latency->median_us;
    point.p90_us = latency->p90_us.value_or(point.median_us);
    point.throughput = items * 1e6 / point.median_us;
    point.speedup = point.throughput / result.points[0].throughput;
  }
  return result;
}

}  // namespace

std::vector<int64_t> values_to_sweep(const SweepPlan& plan) {
  const std::set<int64_t> values(plan.values.begin(), plan.values.end());
  require(values.size() >= 2 && *values.begin() >= 1, "a sweep of '{}' needs two or more different, positive values",
          plan.parameter);
  return {values.begin(), values.end()};
}

Report sweep(SweepPlan plan, FunctionRef<Report(int64_t value)> profile_at) {
  plan.values = values_to_sweep(plan);
  std::vector<Report> reports;
  reports.reserve(plan.values.size());
  for (const int64_t value : plan.values) reports.push_back(profile_at(value));

  Report& last = reports.back();
  last.sweep = sweep_points(plan, reports);
  for (size_t i = 0; i + 1 < reports.size(); ++i) {
    for (const Warning& warning : reports[i].warnings) {
      if (warning.kind == kDisturbedMeasurement)
        last.warnings.push_back(
            {warning.kind, fmt::format("with {}={}, {}", plan.parameter, plan.values[i], warning.message)});
    }
  }
  FindingSearch search(last);
  find_scaling_faults(search, reports);
  rank_findings(last);
  return std::move(last);
}

}  // namespace onnxscope
