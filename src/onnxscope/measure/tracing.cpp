#include "onnxscope/measure/tracing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "onnxscope/base/os/processor.h"
#include "onnxscope/base/units.h"
#include "onnxscope/measure/run_counters.h"
#include "onnxscope/measure/timing.h"
#include "onnxscope/trace/statistics.h"

namespace onnxscope {
namespace {

constexpr int64_t kTracedExecutions = 300'000;  // a profiler may stop recording at a million events

int64_t executions_in_a_run(const Analysis& analysis) {
  constexpr int64_t kUnknownIterations = 100;
  int64_t executions = 1;
  for (const Node& node : analysis.graph->nodes())
    executions +=
        std::min(analysis.concrete.runs[node.scope].constant().value_or(kUnknownIterations), kTracedExecutions);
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

TracedRuns trace_runs(Session& session, const Workload& workload, TracePlan plan) {
  const int64_t room = kTracedExecutions / executions_in_a_run(workload.analysis);
  plan.runs = std::clamp<int64_t>(room, 1, plan.runs);
  plan.warm_up = plan.warm_up && room > 0;
  return session.trace(workload.inputs, plan, workload.analysis);
}

void add_traced_runs(Report& report, const Session& session, const TracedRuns& traced, const Analysis& analysis,
                     bool with_counters) {
  report.engine = session.description();
  report.engine->host = processor_name();
  report.engine->bare_metal = is_bare_metal();
  // Where the profiler gave up early, the run that was to warm up is better than none.
  const auto completed =
      std::ranges::count(traced.recording.timeline.runs, Timeline::Outcome::kCompleted, &Timeline::Run::outcome);
  const int64_t warmup_runs = completed > traced.warmup_runs ? traced.warmup_runs : 0;
  const TimelineStatistics statistics = compute_statistics(traced.recording.timeline, {.warmup = warmup_runs});
  add_timing(report, traced.recording.timeline, statistics, &analysis, &traced.attribution);
  add_kernel_details(report, traced, statistics, with_counters);
}

}  // namespace onnxscope
