#pragma once

#include <chrono>

// For work that has something to show when it is stopped early.
namespace onnxscope {

// While it lives, check_interrupt on this thread treats the end of `seconds` as Ctrl-C.
class Deadline {
 public:
  explicit Deadline(double seconds);
  ~Deadline();
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

  bool has_passed() const { return std::chrono::steady_clock::now() - start_ > allowed_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::duration<double> allowed_;
  const Deadline* outer_;
};

// While it lives, check_interrupt overlooks Ctrl-C, so that what has been found can still be saved and shown.
class InterruptsHeld {
 public:
  InterruptsHeld();
  ~InterruptsHeld();
  InterruptsHeld(const InterruptsHeld&) = delete;
  InterruptsHeld& operator=(const InterruptsHeld&) = delete;
};

}  // namespace onnxscope
