#include "onnxscope/base/interrupt.h"

#include <atomic>
#include <utility>

#include "onnxscope/base/deadline.h"
#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {
std::atomic<bool (*)()> interrupt_poll{nullptr};
std::atomic<int> holds{0};
thread_local const TimeLimit* time_limit = nullptr;
thread_local const Deadline* deadline = nullptr;
}  // namespace

void check_interrupt() {
  const auto poll = interrupt_poll.load(std::memory_order_relaxed);
  if (poll != nullptr && holds.load(std::memory_order_relaxed) == 0 && poll())
    fail(ErrorKind::kInterrupted, "interrupted");
  if (deadline != nullptr && deadline->has_passed()) fail(ErrorKind::kInterrupted, "the time is up");
  if (time_limit != nullptr) time_limit->check();
}

void set_interrupt_poll(bool (*poll)()) { interrupt_poll = poll; }

TimeLimit::TimeLimit(std::optional<double> seconds) : seconds_(seconds), outer_(std::exchange(time_limit, this)) {}

TimeLimit::~TimeLimit() { time_limit = outer_; }

void TimeLimit::check() const {
  if (seconds_ && std::chrono::steady_clock::now() - start_ > std::chrono::duration<double>(*seconds_))
    fail(ErrorKind::kEngine, "the engine did not answer within {} s, the --timeout", *seconds_);
}

Deadline::Deadline(double seconds) : allowed_(seconds), outer_(std::exchange(deadline, this)) {}

Deadline::~Deadline() { deadline = outer_; }

InterruptsHeld::InterruptsHeld() { ++holds; }

InterruptsHeld::~InterruptsHeld() { --holds; }

}  // namespace onnxscope
