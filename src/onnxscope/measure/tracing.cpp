#include "onnxscope/measure/tracing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "onnxscope/base/os/processor.h"
#include "onnxscope/base/units.h"
#include "onnxscope/measure/run_counters.h"
#include "onnxscope/measure/timing.h"
#include "onnxscope/trace/statistics.h"

namespace onnxscope {
namespace {

constexpr int64_t kTracedExecutions = 300'000;  // a profiler may stop recording at a million events

int64_t executions_in_a_run(const Report& report) {
  constexpr int64_t kUnknownIterations = 100;
  int64_t executions = 1;
  for (const Report::Node& node : report.nodes)
    executions += std::min(node.executions.value_or(kUnknownIterations), kTracedExecutions);
  return executions;
}

void add_kernel_details(Report& report, const TracedRuns& traced, const TimelineStatistics& statistics, bool counters) {
  for (size_t i = 0; i < report.kernels.size(); ++i) {
    Report::Kernel& kernel = report.kernels[i];
    if (!traced.starts_cold) kernel.first_run_us.reset();
    if (traced.recording.kernels.empty()) continue;
    const Recording::Kernel& recorded = traced.recording.kernels[statistics.kernels[i].kernel];
    if (recorded.executed_macs)
      kernel.executed_macs = std::llround(static_cast<double>(*recorded.executed_macs) * kernel.calls);
    if (counters && recorded.regions.regions > 0)
      kernel.counters = kernel_counters(recorded.regions, std::ssize(statistics.runs));
  }
  if (traced.recording.dropped_regions == 0) return;
  report.warnings.push_back(
      {"dropped-regions", fmt::format("the threads' statistics leave out {}",
                                      counted(traced.recording.dropped_regions, "parallel region"))});
}

}  // namespace

Timeline add_traced_runs(Report& report, Session& session, const Workload& workload, TracePlan plan) {
  const int64_t room = kTracedExecutions / executions_in_a_run(report);
  plan.runs = std::clamp<int64_t>(room, 1, plan.runs);
  plan.warm_up = plan.warm_up && room > 0;
  TracedRuns traced = session.trace(workload.inputs, plan, workload.analysis);
  report.engine = session.description();
  report.engine->host = processor_name();
  report.engine->bare_metal = is_bare_metal();
  // Where the profiler gave up early, the run that was to warm up is better than none.
  const auto completed =
      std::ranges::count(traced.recording.timeline.runs, Timeline::Outcome::kCompleted, &Timeline::Run::outcome);
  const int64_t warmup_runs = completed > traced.warmup_runs ? traced.warmup_runs : 0;
  const TimelineStatistics statistics = compute_statistics(traced.recording.timeline, {.warmup = warmup_runs});
  add_timing(report, traced.recording.timeline, statistics, &workload.analysis, &traced.attribution);
  add_kernel_details(report, traced, statistics, plan.counters);
  return std::move(traced.recording.timeline);
}

}  // namespace onnxscope
