#include "onnxscope/machine/rate_probe.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/os/core_pin.h"
#include "onnxscope/base/os/usage.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

// Not for ever: a pool that is short of threads runs two shares one after the other.
void wait_for_the_others(std::atomic<int>& ready, int threads) {
  constexpr int64_t kPatienceNs = 1'000'000;
  const int64_t deadline = now_ns() + kPatienceNs;
  for (++ready; ready < threads && now_ns() < deadline;) std::this_thread::yield();
}

// The threads start together and read the clock themselves, so that waking them is no part of the time.
void take_sample(RateProbe& probe) {
  std::vector<int64_t> starts(probe.threads), ends(probe.threads);
  std::atomic<int> ready = 0;
  std::atomic<int64_t> amount = 0;
  const int64_t called = now_ns();
  parallel_for("measure machine", probe.threads, 1, [&](int64_t begin, int64_t end) {
    for (auto thread = static_cast<int>(begin); thread < end; ++thread) {
      const CorePin pin(thread, probe.threads);  // a woken thread may be put on the waker's core, and be left there
      for (int i = 0; i < probe.warm_ups; ++i) probe.work(thread);
      wait_for_the_others(ready, probe.threads);
      starts[thread] = now_ns();
      amount += probe.work(thread);
      ends[thread] = now_ns();
    }
  });
  probe.spent_ns += now_ns() - called;
  const int64_t elapsed_ns = std::max<int64_t>(std::ranges::max(ends) - std::ranges::min(starts), 1);
  *probe.best = std::max(probe.best->value_or(0), static_cast<double>(amount) / static_cast<double>(elapsed_ns));
}

}  // namespace

void sample_in_turns(std::span<RateProbe> probes, int64_t duration_ns) {
  constexpr int64_t kTurnNs = 200'000;
  int64_t end = now_ns() + duration_ns;
  for (int64_t turn = 0; turn == 0 || now_ns() < end; ++turn) {
    check_interrupt();
    for (RateProbe& probe : probes) {
      if (probe.spent_ns <= turn * kTurnNs * probe.weight) take_sample(probe);
    }
    if (turn == 0) end = std::max(end, now_ns() + duration_ns / 2);  // where large caches made it a long one
  }
}

}  // namespace onnxscope
