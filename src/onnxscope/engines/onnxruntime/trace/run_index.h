#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// onnxruntime rounds starts and durations down to microseconds, so a child may seem to outlast its parent by one.
inline constexpr Nanoseconds kRoundingError = 1000;

// Where an event lies, in time and in the file.
struct EventPlace {
  int64_t thread = 0;
  Nanoseconds start = 0, end = 0;
  int64_t position = 0;  // onnxruntime writes an event when it ends, so a parent follows its children
};

// Finds the run that contains an event.
class RunIndex {
 public:
  explicit RunIndex(std::vector<EventPlace> runs);

  // Sorted by start. A run's number is its place here.
  const std::vector<EventPlace>& runs() const { return runs_; }

  // Looks among the runs of the event's thread, or among all where that thread started none: a worker in parallel
  // mode, or a device.
  Timeline::Id find(const EventPlace& event) const;

 private:
  std::vector<EventPlace> runs_;
  std::vector<Timeline::Id> all_;
  std::unordered_map<int64_t, std::vector<Timeline::Id>> by_thread_;
};

}  // namespace onnxscope
