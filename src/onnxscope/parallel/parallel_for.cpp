#include "onnxscope/parallel/parallel_for.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/os/usage.h"
#include "onnxscope/parallel/pool.h"
#include "onnxscope/parallel/regions.h"
#include "onnxscope/parallel/shared_loop.h"

namespace onnxscope {
namespace {

struct ThreadState {
  int limit = 0;
  bool inside_loop = false;
  const RegionContext* recording = nullptr;
};

constinit thread_local ThreadState thread_state;

// Makes this thread a participant in a loop.
class InsideLoop {
 public:
  InsideLoop(int limit, const RegionContext* recording)
      : outer_(std::exchange(thread_state, {limit, true, recording})) {}
  ~InsideLoop() { thread_state = outer_; }
  InsideLoop(const InsideLoop&) = delete;
  InsideLoop& operator=(const InsideLoop&) = delete;

 private:
  ThreadState outer_;
};

struct LoopCall {
  int64_t iterations, grain;
  int requested_threads, admitted_threads;
  LoopBody body;
};

void run_unmeasured(const LoopCall& call, const RegionContext* recording) {
  if (call.admitted_threads == 1) {
    const InsideLoop inside(call.requested_threads, recording);
    call.body(0, call.iterations);
    return;
  }
  SharedLoop loop(call.iterations, call.grain, call.admitted_threads);
  pool::run(call.admitted_threads, [&](int seat) {
    const InsideLoop inside(call.requested_threads, recording);
    loop.work(seat, call.body);
  });
  loop.rethrow();
}

void run_measured(const LoopCall& call, const RegionContext& outer, ParallelRegionCollector::Record& record) {
  ParallelRegionEvent& event = record.event;
  const RegionContext inner{outer.collector, outer.run_id, outer.node, event.region_id};
  const CounterCalls* const counters = outer.collector->counters();
  if (counters != nullptr) CounterGroup::of_this_thread(*counters);  // opening it is no part of the region

  SharedLoop loop(call.iterations, call.grain, call.admitted_threads);
  event.start_ns = now_ns();
  pool::run(call.admitted_threads, [&](int seat) {
    const InsideLoop inside(call.requested_threads, &inner);
    int64_t iterations = 0;
    const int64_t start_ns = now_ns();
    std::optional<ThreadMeter> meter;
    if (outer.collector->reads_usage()) meter.emplace(counters);
    loop.work(seat, [&](int64_t begin, int64_t end) {
      iterations += end - begin;
      call.body(begin, end);
    });
    const Usage usage = meter ? meter->read() : Usage{};
    record.shares[seat] = {pool::current_worker(), start_ns - event.start_ns, now_ns() - start_ns, iterations, usage};
  });
  event.wall_time_ns = now_ns() - event.start_ns;
  outer.collector->end(record);
  loop.rethrow();
}

void run_recorded(const LoopCall& call, const RegionContext& context, std::string_view label,
                  std::source_location site) {
  ParallelRegionCollector::Record* const record = context.collector->begin(call.admitted_threads);
  if (record == nullptr) return run_unmeasured(call, &context);
  ParallelRegionEvent& event = record->event;
  event.site = site;
  event.label = label;
  event.parent_region_id = context.region_id;
  event.run_id = context.run_id;
  event.node = context.node;
  event.total_iterations = call.iterations;
  event.grain_size = call.grain;
  event.requested_threads = call.requested_threads;
  run_measured(call, context, *record);
}

int threads_asked_for(const ThreadState& state) { return state.limit > 0 ? state.limit : pool::default_threads(); }

}  // namespace

void parallel_for(std::string_view label, int64_t iterations, int64_t grain, LoopBody body, std::source_location site) {
  if (iterations <= 0) return;
  const ThreadState state = thread_state;
  grain = std::max<int64_t>(grain, 1);
  const int requested = threads_asked_for(state);
  const bool alone = state.inside_loop || iterations <= grain;
  const int admitted = alone ? 1 : static_cast<int>(std::min<int64_t>(requested, ceil_div(iterations, grain)));
  const LoopCall call{iterations, grain, requested, admitted, body};
  if (state.recording != nullptr) [[unlikely]] {
    return run_recorded(call, *state.recording, label, site);
  }
  run_unmeasured(call, nullptr);
}

int available_threads() { return thread_state.inside_loop ? 1 : threads_asked_for(thread_state); }

ThreadLimit::ThreadLimit(int threads) : previous_(thread_state.limit) {
  require(threads >= 0 && threads <= pool::kMostThreads, "the number of threads must be between 0 and {}, not {}",
          pool::kMostThreads, threads);
  thread_state.limit = threads;
}

ThreadLimit::~ThreadLimit() { thread_state.limit = previous_; }

RegionScope::RegionScope(const RegionContext& context)
    : previous_(std::exchange(thread_state.recording, context.collector != nullptr ? &context : nullptr)) {}

RegionScope::~RegionScope() { thread_state.recording = previous_; }

}  // namespace onnxscope
