#include "onnxscope/measure/run_counters.h"

#include <optional>
#include <string>

namespace onnxscope {
namespace {

Report::Counters counters_per_run(const Usage& usage, int64_t runs) {
  const auto per_run = [&](std::optional<uint64_t> total) {
    return total ? Report::Count((*total + runs / 2) / runs) : std::nullopt;
  };
  return {.status = std::string(to_string(usage.counts.status)),
          .ipc = usage.counts.ipc(),
          .llc_miss_rate = usage.counts.llc_miss_rate(),
          .cpu_cycles = per_run(usage.counts[Counter::kCycles]),
          .retired_instructions = per_run(usage.counts[Counter::kInstructions]),
          .llc_misses = per_run(usage.counts[Counter::kCacheMisses]),
          .page_faults = per_run(usage.page_faults),
          .context_switches = per_run(usage.context_switches)};
}

}  // namespace

Report::Counters process_counters(const Usage& usage, int64_t runs, double wall_us, int64_t threads) {
  Report::Counters counters = counters_per_run(usage, runs);
  counters.note = explain(usage.counts.status);
  counters.threads = static_cast<double>(threads);
  if (wall_us > 0) counters.cpu_utilization = microseconds(usage.cpu_time_ns) / (wall_us * *counters.threads);
  return counters;
}

Report::Counters kernel_counters(const KernelRegions& regions, int64_t runs) {
  Report::Counters counters = counters_per_run(regions.usage, runs);
  counters.threads = regions.observed_threads;
  counters.cpu_utilization = regions.cpu_utilization();
  counters.imbalance = regions.imbalance();
  return counters;
}

}  // namespace onnxscope
