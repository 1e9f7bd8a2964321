#include "onnxscope/parallel/shared_loop.h"

#include <algorithm>

#include "onnxscope/base/checked.h"

namespace onnxscope {

SharedLoop::SharedLoop(int64_t iterations, int64_t grain, int threads)
    : iterations_(iterations),
      grain_(grain),
      share_count_(std::min(threads, kMostShares)),
      pieces_(threads == 1 ? 1 : 3 * static_cast<int>(ceil_div(threads, share_count_))) {
  const int64_t grains = ceil_div(iterations, grain);
  int64_t next = 0;
  for (int index = 0; index < share_count_; ++index) {
    const int64_t size = ceil_div(grains - next, share_count_ - index);
    shares_[index] = {next, next + size};
    next += size;
  }
}

void SharedLoop::drain(Share& share, LoopBody body) {
  int64_t first = __atomic_load_n(&share.next, __ATOMIC_RELAXED);
  while (first < share.end && !failed_.load(std::memory_order_relaxed)) {
    const int64_t last = first + ceil_div(share.end - first, pieces_);
    if (!__atomic_compare_exchange_n(&share.next, &first, last, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) continue;
    body(first * grain_, last > iterations_ / grain_ ? iterations_ : last * grain_);
    first = last;
  }
}

void SharedLoop::work(int seat, LoopBody body) noexcept {
  try {
    for (int step = 0; step < share_count_; ++step) drain(shares_[(seat + step) % share_count_], body);
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
}

void SharedLoop::rethrow() const {
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace onnxscope
