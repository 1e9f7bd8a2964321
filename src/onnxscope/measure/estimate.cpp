#include "onnxscope/measure/estimate.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "onnxscope/base/statistics.h"
#include "onnxscope/measure/interval.h"

namespace onnxscope {
namespace {

constexpr double kTraceClockUs = 1;

// In a normal distribution, the median's standard error is about (p90 - median) / sqrt(runs).
std::optional<double> margin_of_summary(double median_us, Report::Measure p90_us, int64_t runs) {
  if (runs < 2 || !p90_us) return std::nullopt;
  const size_t blocks = std::min(static_cast<size_t>(runs), kMostBlocks);
  return critical_t(blocks - 1) * std::abs(*p90_us - median_us) / std::sqrt(static_cast<double>(blocks));
}

TimeEstimate estimate_from(const Report& report, double median_us, const std::vector<double>& blocks,
                           Report::Measure p90_us, double clock_us, double between_runs) {
  const std::optional<double> margin =
      blocks.empty() ? margin_of_summary(median_us, p90_us, report.latency->runs) : trimmed_mean(blocks).margin;
  if (!margin || report.latency->disturbed) return {median_us, std::nullopt};
  return {median_us, std::hypot(*margin, between_runs * median_us, clock_us)};
}

}  // namespace

TimeEstimate& TimeEstimate::operator+=(const TimeEstimate& other) {
  us += other.us;
  margin_us = margin_us && other.margin_us ? std::optional(*margin_us + *other.margin_us) : std::nullopt;
  return *this;
}

double margin_between_runs(const Report& report) {
  constexpr double kOnASharedHost = 0.35;
  return report.engine && !report.engine->host.empty() && !report.engine->bare_metal ? kOnASharedHost
                                                                                     : kMarginBetweenQuietRuns;
}

TimeEstimate estimate_latency(const Report& report) {
  const Report::Latency& latency = *report.latency;
  return estimate_from(report, latency.median_us.value_or(0), block_medians(latency.samples_us), latency.p90_us, 0,
                       margin_between_runs(report));
}

TimeEstimate estimate_time(const Report& report, const Report::Kernel& kernel, double between_runs) {
  return estimate_from(report, kernel.median_us, kernel.block_medians_us, kernel.p90_us, kTraceClockUs * kernel.calls,
                       between_runs);
}

Report::Change compare_times(const TimeEstimate& before, const TimeEstimate& after) {
  Report::Change change{.unit = "us", .before = before.us, .after = after.us, .verdict = ChangeVerdict::kNoise};
  if (before.us > 0) change.change = after.us / before.us - 1;
  if (!before.margin_us || !after.margin_us) return change;
  // Fieller's interval for a ratio, which has no upper end where `before` might be zero.
  if (*before.margin_us < before.us) {
    const double ratio = after.us / before.us, a = *after.margin_us / before.us, b = *before.margin_us / before.us;
    const double reach = std::sqrt(a * a * (1 - b * b) + ratio * ratio * b * b);
    change.change_low = std::max((ratio - reach) / (1 - b * b), 0.0) - 1;
    change.change_high = (ratio + reach) / (1 - b * b) - 1;
    change.verdict = verdict_on_ratio(1 + *change.change_low, 1 + *change.change_high);
  } else if (std::abs(after.us - before.us) > std::hypot(*before.margin_us, *after.margin_us)) {
    change.verdict = after.us > before.us ? ChangeVerdict::kWorse : ChangeVerdict::kBetter;
  }
  if (after.us == before.us) change.verdict = ChangeVerdict::kSame;
  return change;
}

}  // namespace onnxscope
