#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "onnxscope/base/os/descriptor.h"
#include "onnxscope/base/os/this_process.h"

namespace onnxscope {

enum class CounterStatus {
  kDisabled,
  kUnsupported,
  kPermissionDenied,
  kMultiplexed,
  kOverflowed,
  kValid,
  kOutOfDescriptors
};

std::string_view to_string(CounterStatus status);  // "permission_denied"

// Why there are no figures, and what would give them. Empty for kValid.
std::string explain(CounterStatus status);

enum class Counter { kCycles, kInstructions, kCacheReferences, kCacheMisses };
inline constexpr size_t kCounterCount = 4;

// What the processor counted in user space. Counts are present only when the status is kValid, and are never scaled.
struct Counts {
  CounterStatus status = CounterStatus::kDisabled;
  std::optional<uint64_t> time_enabled, time_running;  // nanoseconds
  std::array<std::optional<uint64_t>, kCounterCount> values;

  std::optional<uint64_t> operator[](Counter counter) const { return values[static_cast<size_t>(counter)]; }
  std::optional<double> ipc() const;
  std::optional<double> llc_miss_rate() const;
};

// Valid only when both sides are.
Counts operator+(const Counts& left, const Counts& right);

// The two system calls behind the counters. Each returns -1 and sets errno when it fails.
struct CounterCalls {
  int (*open)(uint32_t type, uint64_t config, ProcessId thread, int leader);
  std::ptrdiff_t (*read)(int leader, std::span<uint64_t> words);
};

extern const CounterCalls kPerfEvents;
// With these, a group also counts the threads that its own starts later.
extern const CounterCalls kInheritedPerfEvents;

// One thread's counters, which the kernel schedules together or not at all.
class CounterGroup {
 public:
  // `thread` 0 is the calling thread. A refusal is not an error: it is the status of every reading.
  CounterGroup(const CounterCalls& calls, ProcessId thread);

  // The calling thread's own group, opened when it is first needed.
  static const CounterGroup& of_this_thread(const CounterCalls& calls);

  CounterStatus status() const { return status_; }
  // Running totals, to be passed to since().
  Counts read() const;
  Counts since(const Counts& start) const;

 private:
  const CounterCalls* calls_;
  CounterStatus status_ = CounterStatus::kValid;
  std::array<Descriptor, kCounterCount> members_{Descriptor(), Descriptor(), Descriptor(), Descriptor()};
};

}  // namespace onnxscope
