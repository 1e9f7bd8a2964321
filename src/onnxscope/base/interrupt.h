#pragma once

#include <chrono>
#include <optional>

namespace onnxscope {

// Long work calls this between its steps. It throws ErrorKind::kInterrupted once the user has pressed Ctrl-C.
void check_interrupt();

// How check_interrupt learns of Ctrl-C: each front installs its own. The poll may be called from any thread.
void set_interrupt_poll(bool (*poll)());

// While it lives, check_interrupt on this thread also throws ErrorKind::kEngine once `seconds` have passed.
class TimeLimit {
 public:
  explicit TimeLimit(std::optional<double> seconds);
  ~TimeLimit();
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;

  void check() const;

 private:
  std::optional<double> seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const TimeLimit* outer_;
};

}  // namespace onnxscope
