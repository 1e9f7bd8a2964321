#include "onnxscope/trace/statistics.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/limits.h"

namespace onnxscope {
namespace {

using Id = Timeline::Id;
constexpr Id kNone = Timeline::kNone;

void raise_to(std::optional<Timeline::Memory>& most, const Timeline::Memory& memory) {
  const Timeline::Memory before = most.value_or(memory);
  most = {std::max(before.in_use, memory.in_use), std::max(before.peak, memory.peak),
          std::max(before.held, memory.held)};
}

// An allocator's peak is its mark since the session began, so it is a kernel's own only where that kernel raised it.
// Otherwise the most that is known is what was in use at the kernel's end. Each provider has an allocator.
std::vector<Timeline::Memory> with_own_peaks(const Timeline& timeline) {
  std::vector<std::string_view> providers(timeline.memory.size());
  for (const Timeline::Execution& execution : timeline.executions) {
    if (execution.memory != kNone) providers[execution.memory] = timeline.kernels[execution.kernel].provider;
  }
  std::vector<Timeline::Memory> readings = timeline.memory;
  std::map<std::string_view, int64_t> marks;
  for (size_t i = 0; Timeline::Memory & reading : readings) {
    int64_t& mark = marks.try_emplace(providers[i++], reading.peak).first->second;
    if (std::exchange(mark, reading.peak) >= reading.peak) reading.peak = reading.in_use;
  }
  return readings;
}

std::vector<Id> usable_runs(const Timeline& timeline) {
  std::vector<Id> completed, others;
  for (Id run = 0; run < timeline.runs.size(); ++run) {
    (timeline.runs[run].outcome == Timeline::Outcome::kCompleted ? completed : others).push_back(run);
  }
  return completed.empty() ? others : completed;
}

void select_runs(const Timeline& timeline, const RunSelection& selection, TimelineStatistics& result) {
  const std::vector<Id> usable = usable_runs(timeline);
  const int64_t count = std::ssize(usable);
  const int64_t warmup = selection.warmup.value_or(count > 1 ? 1 : 0);
  require(warmup >= 0, "the number of warm-up runs is negative ({})", warmup);
  require(selection.runs.value_or(1) > 0, "the number of runs must be at least 1");
  require(warmup < count, "a warm-up of {} leaves nothing to measure: the trace has {} usable run{}", warmup, count,
          count == 1 ? "" : "s");
  const int64_t measured = std::min(selection.runs.value_or(count), count - warmup);
  result.warmup_runs = warmup;
  result.runs.assign(usable.begin() + warmup, usable.begin() + warmup + measured);
  if (measured < selection.runs.value_or(0)) {
    result.warnings.push_back({"fewer-runs", fmt::format("{} runs were asked for, and the trace has {} after warm-up",
                                                         *selection.runs, measured)});
  }
  if (timeline.runs.size() == 1 && !timeline.phases.empty()) {
    result.warnings.push_back(
        {"single-run", "the trace holds only the session's first run, which is usually slower than later ones"});
  }
}

void measure_latency(const Timeline& timeline, TimelineStatistics& result) {
  for (const Id run : result.runs) result.latency_samples_us.push_back(microseconds(timeline.runs[run].duration));
  result.latency_us = summarize(result.latency_samples_us);
  result.first_run_us = microseconds(timeline.runs.front().duration);
  const auto distance = [&](Id run) {
    return std::abs(microseconds(timeline.runs[run].duration) - result.latency_us.median);
  };
  result.typical_run =
      *std::min_element(result.runs.begin(), result.runs.end(), [&](Id a, Id b) { return distance(a) < distance(b); });
}

// Kernels overlap in parallel mode, so this subtracts their union rather than their sum.
double time_outside_kernels(const Timeline& timeline, const std::vector<Id>& runs) {
  std::vector<Nanoseconds> covered(timeline.runs.size()), reached(timeline.runs.size(), INT64_MIN);
  for (const Timeline::Execution& execution : timeline.executions) {
    if (execution.run == kNone || execution.parent != kNone) continue;
    const Nanoseconds from = std::max(execution.start, reached[execution.run]);
    reached[execution.run] = std::max(from, execution.start + execution.total);
    covered[execution.run] += reached[execution.run] - from;
  }
  std::vector<double> outside;
  outside.reserve(runs.size());
  for (const Id run : runs) outside.push_back(std::max(0.0, microseconds(timeline.runs[run].duration - covered[run])));
  return median(std::move(outside));
}

class KernelMeasurer {
 public:
  KernelMeasurer(const Timeline& timeline, const DeviceTime& device, const std::vector<Id>& runs)
      : timeline_(timeline),
        device_(device),
        memory_(with_own_peaks(timeline)),
        run_count_(runs.size()),
        sample_of_run_(timeline.runs.size(), kNone),
        executions_of_(timeline.kernels.size()) {
    for (Id sample = 0; sample < runs.size(); ++sample) sample_of_run_[runs[sample]] = sample;
    for (Id id = 0; id < timeline.executions.size(); ++id) {
      if (timeline.executions[id].run != kNone) executions_of_[timeline.executions[id].kernel].push_back(id);
    }
  }

  std::optional<KernelStatistics> measure(Id kernel) const {
    KernelStatistics result{
        .kernel = kernel, .source = source_of(kernel), .samples_us = std::vector<double>(run_count_)};
    std::vector<double> totals(run_count_), waits(run_count_);
    double calls = 0, pooled_calls = 0;
    for (const Id id : executions_of_[kernel]) {
      const Timeline::Execution& execution = timeline_.executions[id];
      const double own =
          microseconds(result.source == TimeSource::kDevice ? device_.on_device(id) : device_.on_host(execution));
      if (execution.run == 0) result.first_run_us = result.first_run_us.value_or(0) + own;
      const Id sample = sample_of_run_[execution.run];
      if (sample == kNone) continue;
      result.samples_us[sample] += own;
      totals[sample] += microseconds(execution.total);
      waits[sample] += microseconds(execution.pool.wait);
      result.shapes_vary |= calls > 0 && !same_shapes(result.signature, execution.signature);
      result.signature = execution.signature;
      result.pool_workers = std::max(result.pool_workers, execution.pool.workers);
      if (execution.memory != kNone) raise_to(result.memory, memory_[execution.memory]);
      ++calls;
      if (execution.pool.loops > 0) ++pooled_calls;
    }
    if (calls == 0) return std::nullopt;
    result.own_us = summarize(result.samples_us);
    result.total_us = median(std::move(totals));
    result.pool_wait_us = median(std::move(waits));
    result.calls = calls / static_cast<double>(run_count_);
    result.pool_share = pooled_calls / calls;
    const double per_call = (result.calls < 1 ? result.own_us.mean : result.own_us.median) / result.calls;
    result.too_short = result.source == TimeSource::kHost && per_call < microseconds(timeline_.shortest_reliable);
    return result;
  }

 private:
  // Where a device reports, a kernel without events of its own (a Reshape) gave it nothing to do.
  TimeSource source_of(Id kernel) const {
    if (device_.covers(kernel)) return TimeSource::kDevice;
    return !device_.covers_any() && timeline_.kernels[kernel].only_launches ? TimeSource::kLaunch : TimeSource::kHost;
  }

  bool same_shapes(Id a, Id b) const {
    return a == b || (a != kNone && b != kNone && timeline_.signatures[a] == timeline_.signatures[b]);
  }

  const Timeline& timeline_;
  const DeviceTime& device_;
  std::vector<Timeline::Memory> memory_;
  size_t run_count_;
  std::vector<Id> sample_of_run_;
  std::vector<std::vector<Id>> executions_of_;
};

void warn_of_launch_times(const Timeline& timeline, TimelineStatistics& result) {
  const auto launched = std::find_if(result.kernels.begin(), result.kernels.end(),
                                     [](const auto& kernel) { return kernel.source == TimeSource::kLaunch; });
  if (launched == result.kernels.end()) return;
  result.warnings.push_back(
      {"launch-time", fmt::format("the trace has no device events, so the times of {} kernels are launch times, not "
                                  "computing times, and no rates are shown: profile with a build of the engine that "
                                  "has device profiling switched on",
                                  timeline.kernels[launched->kernel].provider)});
}

}  // namespace

TimelineStatistics compute_statistics(const Timeline& timeline, const RunSelection& selection) {
  TimelineStatistics result;
  if (timeline.runs.empty()) return result;
  select_runs(timeline, selection, result);
  if (std::ssize(result.runs) * std::ssize(timeline.kernels) > limits::kKernelSamples) {
    fail(ErrorKind::kLimit, "{} kernels in {} runs are more than {} samples: measure fewer runs",
         timeline.kernels.size(), result.runs.size(), limits::kKernelSamples);
  }
  measure_latency(timeline, result);
  const DeviceTime device(timeline);
  if (device.covers_any()) result.split = device.split(timeline.runs[result.typical_run]);
  result.outside_kernels_us = result.split ? result.split->idle_us : time_outside_kernels(timeline, result.runs);
  const KernelMeasurer measurer(timeline, device, result.runs);
  for (Id kernel = 0; kernel < timeline.kernels.size(); ++kernel) {
    if (auto measured = measurer.measure(kernel)) result.kernels.push_back(std::move(*measured));
  }
  for (const Timeline::Memory& memory : timeline.memory) raise_to(result.memory, memory);
  warn_of_launch_times(timeline, result);
  return result;
}

}  // namespace onnxscope
