#include "onnxscope/measure/estimate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "onnxscope/base/statistics.h"

namespace onnxscope {
namespace {

// What differs from one process to the next, such as the addresses of its memory, and that no run within one can show.
constexpr double kMarginBetweenProcesses = 0.03;
constexpr double kTraceClockUs = 1;
constexpr double kNegligibleChange = 0.05;

// Student's t for a two-sided 95% interval.
double critical_t(size_t freedom) {
  constexpr std::array kFirst = {12.71, 4.30, 3.18, 2.78, 2.57};
  return freedom <= kFirst.size() ? kFirst[freedom - 1] : 1.96 + 2.9 / static_cast<double>(freedom);
}

// Tukey and McLaughlin's interval for a trimmed mean: one disturbed stretch widens it no more than it moves the median.
std::optional<double> margin_of_blocks(std::vector<double> blocks) {
  if (blocks.size() < 2) return std::nullopt;
  std::ranges::sort(blocks);
  const size_t trimmed = blocks.size() / 5, kept = blocks.size() - 2 * trimmed;
  const double low = blocks[trimmed], high = blocks[trimmed + kept - 1];
  for (double& block : blocks) block = std::clamp(block, low, high);
  const double mean = std::accumulate(blocks.begin(), blocks.end(), 0.0) / static_cast<double>(blocks.size());
  double squares = 0;
  for (const double block : blocks) squares += (block - mean) * (block - mean);
  return critical_t(kept - 1) * std::sqrt(squares / static_cast<double>(kept) / static_cast<double>(kept - 1));
}

// In a normal distribution, the median's standard error is about (p90 - median) / sqrt(runs).
std::optional<double> margin_of_summary(double median_us, Report::Measure p90_us, int64_t runs) {
  if (runs < 2 || !p90_us) return std::nullopt;
  const size_t blocks = std::min(static_cast<size_t>(runs), kMostBlocks);
  return critical_t(blocks - 1) * std::abs(*p90_us - median_us) / std::sqrt(static_cast<double>(blocks));
}

TimeEstimate estimate_from(double median_us, const std::vector<double>& blocks, Report::Measure p90_us, int64_t runs,
                           double clock_us) {
  const std::optional<double> margin =
      blocks.empty() ? margin_of_summary(median_us, p90_us, runs) : margin_of_blocks(blocks);
  if (!margin) return {median_us, std::nullopt};
  return {median_us, std::hypot(*margin, kMarginBetweenProcesses * median_us, clock_us)};
}

}  // namespace

TimeEstimate& TimeEstimate::operator+=(const TimeEstimate& other) {
  us += other.us;
  margin_us = margin_us && other.margin_us ? std::optional(*margin_us + *other.margin_us) : std::nullopt;
  return *this;
}

TimeEstimate estimate_time(const Report::Latency& latency) {
  return estimate_from(latency.median_us.value_or(0), block_medians(latency.samples_us), latency.p90_us, latency.runs,
                       0);
}

TimeEstimate estimate_time(const Report::Kernel& kernel, int64_t runs) {
  return estimate_from(kernel.median_us, kernel.block_medians_us, kernel.p90_us, runs, kTraceClockUs * kernel.calls);
}

Report::Change compare_times(const TimeEstimate& before, const TimeEstimate& after) {
  Report::Change change{.unit = "us", .before = before.us, .after = after.us, .verdict = ChangeVerdict::kNoise};
  if (before.us > 0) change.change = after.us / before.us - 1;
  if (!before.margin_us || !after.margin_us) return change;
  if (std::abs(after.us - before.us) > std::hypot(*before.margin_us, *after.margin_us)) {
    change.verdict = after.us > before.us ? ChangeVerdict::kWorse : ChangeVerdict::kBetter;
  }
  if (!change.change) return change;
  // Fieller's interval for a ratio, which has no upper end where `before` might be zero.
  const double ratio = after.us / before.us, a = *after.margin_us / before.us, b = *before.margin_us / before.us;
  if (b >= 1) return change;
  const double reach = std::sqrt(a * a * (1 - b * b) + ratio * ratio * b * b);
  change.change_low = std::max((ratio - reach) / (1 - b * b), 0.0) - 1;
  change.change_high = (ratio + reach) / (1 - b * b) - 1;
  const bool negligible = *change.change_low > -kNegligibleChange && *change.change_high < kNegligibleChange;
  if (change.verdict == ChangeVerdict::kNoise && (negligible || after.us == before.us))
    change.verdict = ChangeVerdict::kSame;
  return change;
}

}  // namespace onnxscope
