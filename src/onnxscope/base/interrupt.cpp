#include "onnxscope/base/interrupt.h"

#include <atomic>

#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {
std::atomic<bool (*)()> interrupt_poll{nullptr};
}

void check_interrupt() {
  const auto poll = interrupt_poll.load(std::memory_order_relaxed);
  if (poll != nullptr && poll()) fail(ErrorKind::kInterrupted, "interrupted");
}

void set_interrupt_poll(bool (*poll)()) { interrupt_poll = poll; }

}  // namespace onnxscope
