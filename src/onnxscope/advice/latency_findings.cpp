#include <fmt/format.h>

#include <algorithm>

#include "onnxscope/advice/families.h"
#include "onnxscope/base/units.h"
#include "onnxscope/measure/disturbance.h"

namespace onnxscope {

void find_slow_first_run(FindingSearch& search, const Report::Latency& latency) {
  const double steady_us = std::max(latency.median_us.value_or(0), latency.profiled_median_us.value_or(0));
  if (search.is_disturbed() || steady_us <= 0 || latency.first_run_us < std::max(3 * steady_us, steady_us + 20'000))
    return;
  search.add({.kind = "slow-first-run",
              .message = fmt::format("The first run takes {}, {} times as long as a later one",
                                     time_text(*latency.first_run_us), number_text(*latency.first_run_us / steady_us)),
              .remedy = "Run the model once at start-up, with inputs of the shapes that it will get"},
             search.invocation().command("profile", {{"--warmup", "1"}}));
}

void find_noisy_measurement(FindingSearch& search, const Report::Latency& latency) {
  if (latency.runs < 4 || latency.spread <= 0.2) return;
  search.add({.kind = std::string(kNoisyMeasurement),
              .message = fmt::format("The middle half of {} spreads over {} of the median, so these times are rough",
                                     counted(latency.runs, "run"), percent_text(*latency.spread)),
              .remedy = "Stop other programs, use fewer --threads than there are cores, or raise --warmup and --runs"},
             search.invocation().command("profile", {{"--runs", std::to_string(3 * latency.runs)}}));
}

}  // namespace onnxscope
