#include "onnxscope/measure/disturbance.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/machine/load.h"

namespace onnxscope {
namespace {

// Beyond what runs differ by on a quiet machine.
bool is_clearly_faster(Report::Measure time_us, double median_us) {
  return time_us && *time_us < std::min(median_us / 1.25, median_us - 500);
}

}  // namespace

void judge_disturbance(Report& report, std::span<const Contention> phases, int threads) {
  Report::Latency& latency = *report.latency;
  std::vector<std::string> signs;
  // Runs that are over within one of the scheduler's time slices are not held up, whatever happens around them.
  constexpr double kTimeSliceUs = 4000;
  const bool can_be_held_up = std::accumulate(latency.samples_us.begin(), latency.samples_us.end(), 0.0) > kTimeSliceUs;
  for (const Contention& phase : can_be_held_up ? phases : std::span<const Contention>()) {
    if (const auto sign = sign_of_load(phase, threads); sign && signs.empty()) signs.push_back(*sign);
  }
  const double median_us = latency.median_us.value_or(0);
  if (is_clearly_faster(latency.first_run_us, median_us))
    signs.push_back(fmt::format("the first run took only {}", time_text(*latency.first_run_us)));
  if (is_clearly_faster(latency.profiled_median_us, median_us))
    signs.push_back(fmt::format("runs with the profiler on took only {}", time_text(*latency.profiled_median_us)));
  if (signs.empty()) return;
  latency.disturbed = true;
  report.warnings.push_back(
      {std::string(kDisturbedMeasurement),
       fmt::format(
           "the measurement was disturbed: {}. The times are probably too high, and findings that rest on them are "
           "withheld. Measure again on a quiet machine, or with fewer --threads",
           list_of(signs))});
}

}  // namespace onnxscope
