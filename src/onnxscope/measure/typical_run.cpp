#include "onnxscope/measure/typical_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <string>
#include <unordered_map>
#include <utility>

namespace onnxscope {
namespace {

constexpr size_t kMostSpans = 20'000;

void keep_longest_spans(std::vector<Report::Span>& spans) {
  if (spans.size() <= kMostSpans) return;
  std::vector<double> durations(spans.size());
  std::ranges::transform(spans, durations.begin(), &Report::Span::duration_us);
  std::ranges::nth_element(durations, durations.begin() + kMostSpans, std::greater());
  std::erase_if(spans, [&](const Report::Span& span) { return span.duration_us <= durations[kMostSpans]; });
}

}  // namespace

std::vector<Report::Span> spans_of_run(const Timeline& timeline, Timeline::Id run, std::span<const int64_t> positions) {
  std::vector<Report::Span> spans;
  const auto add = [&](Timeline::Id kernel, std::string lane, int64_t depth, Nanoseconds start, Nanoseconds duration) {
    spans.push_back({positions[kernel], std::move(lane), depth, microseconds(start - timeline.runs[run].start),
                     microseconds(duration)});
  };

  std::unordered_map<Timeline::Id, int64_t> depths;  // of the run's executions
  for (Timeline::Id id = 0; id < timeline.executions.size(); ++id) {
    const Timeline::Execution& execution = timeline.executions[id];
    if (execution.run != run) continue;
    const int64_t depth = execution.parent == Timeline::kNone ? 0 : depths[execution.parent] + 1;
    depths[id] = depth;
    const bool on_caller = execution.thread == timeline.runs[run].thread;
    add(execution.kernel, on_caller ? "kernels" : fmt::format("thread {}", timeline.threads[execution.thread]), depth,
        execution.start, execution.total);
  }
  for (const auto* list : {&timeline.worker_spans, &timeline.device_spans}) {
    for (const Timeline::Span& span : *list) {
      if (!depths.contains(span.execution)) continue;
      add(timeline.executions[span.execution].kernel,
          list == &timeline.worker_spans ? fmt::format("worker {}", span.lane) : timeline.labels[span.lane], 0,
          span.start, span.duration);
    }
  }
  keep_longest_spans(spans);
  return spans;
}

}  // namespace onnxscope
