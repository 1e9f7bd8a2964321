#include "onnxscope/base/interrupt.h"

#include <atomic>
#include <utility>

#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {
std::atomic<bool (*)()> interrupt_poll{nullptr};
thread_local const TimeLimit* time_limit = nullptr;
}  // namespace

void check_interrupt() {
  const auto poll = interrupt_poll.load(std::memory_order_relaxed);
  if (poll != nullptr && poll()) fail(ErrorKind::kInterrupted, "interrupted");
  if (time_limit != nullptr) time_limit->check();
}

void set_interrupt_poll(bool (*poll)()) { interrupt_poll = poll; }

TimeLimit::TimeLimit(std::optional<double> seconds) : seconds_(seconds), outer_(std::exchange(time_limit, this)) {}

TimeLimit::~TimeLimit() { time_limit = outer_; }

void TimeLimit::check() const {
  if (seconds_ && std::chrono::steady_clock::now() - start_ > std::chrono::duration<double>(*seconds_))
    fail(ErrorKind::kEngine, "the engine did not answer within {} s, the --timeout", *seconds_);
}

}  // namespace onnxscope
