#include "onnxscope/trace/timeline_builder.h"

#include <numeric>
#include <string>
#include <utility>

namespace onnxscope {

TimelineBuilder::TimelineBuilder(int pool_threads) {
  timeline_.pool_threads = pool_threads;
  timeline_.shortest_reliable = 1000;
  timeline_.threads.resize(pool_threads);
  std::iota(timeline_.threads.begin(), timeline_.threads.end(), 0);
}

Timeline::Id TimelineBuilder::add_kernel(Timeline::Kernel kernel) {
  timeline_.kernels.push_back(std::move(kernel));
  return static_cast<Id>(timeline_.kernels.size()) - 1;
}

void TimelineBuilder::set_signature(Id kernel, Timeline::Signature signature) {
  Id& current = timeline_.kernels[kernel].signature;
  if (current != Timeline::kNone && timeline_.signatures[current] == signature) return;
  current = static_cast<Id>(timeline_.signatures.size());
  timeline_.signatures.push_back(std::move(signature));
}

void TimelineBuilder::begin_run(Nanoseconds time) { timeline_.runs.push_back({.start = time}); }

void TimelineBuilder::end_run(Nanoseconds time) {
  Timeline::Run& run = timeline_.runs.back();
  run.duration = time - run.start;
  if (!open_.empty()) run.outcome = Timeline::Outcome::kFailed;
  while (!open_.empty()) end_kernel(time);
}

void TimelineBuilder::begin_kernel(Id kernel, Nanoseconds time) {
  const Id parent = innermost();
  if (parent != Timeline::kNone) timeline_.kernels[kernel].owner = timeline_.executions[parent].kernel;
  open_.push_back(static_cast<Id>(timeline_.executions.size()));
  timeline_.executions.push_back(
      {.kernel = kernel, .run = static_cast<Id>(timeline_.runs.size()) - 1, .parent = parent, .start = time});
}

void TimelineBuilder::end_kernel(Nanoseconds time, Timeline::PoolUse pool) {
  Timeline::Execution& execution = timeline_.executions[open_.back()];
  open_.pop_back();
  execution.signature = timeline_.kernels[execution.kernel].signature;
  execution.total = time - execution.start;
  execution.own += execution.total;
  execution.pool = pool;
  if (execution.parent != Timeline::kNone) timeline_.executions[execution.parent].own -= execution.total;
}

void TimelineBuilder::add_worker_span(Id thread, std::string_view label, Nanoseconds start, Nanoseconds end) {
  while (timeline_.threads.size() <= thread) timeline_.threads.push_back(std::ssize(timeline_.threads));
  timeline_.worker_spans.push_back({labels_.intern(label), thread, innermost(), start, end - start});
}

Timeline TimelineBuilder::finish() && {
  timeline_.labels = labels_.texts();
  return std::move(timeline_);
}

}  // namespace onnxscope
