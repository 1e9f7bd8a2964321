#pragma once

#include <vector>

#include "onnxscope/trace/coverage.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// In microseconds. Each moment of a run goes to the first of these that is busy then, so they add up to its duration.
struct RunSplit {
  double device_us = 0, copy_us = 0, host_us = 0, idle_us = 0;
};

// What a device did beside the host. It runs its kernels after their nodes have returned, and the host waits for it
// later, in whichever node needs a result. That wait is no work of that node.
class DeviceTime {
 public:
  explicit DeviceTime(const Timeline& timeline);

  // Whether any device event belongs to this kernel, or to any.
  bool covers(Timeline::Id kernel) const { return has_events_[kernel]; }
  bool covers_any() const { return !by_execution_.empty(); }

  // The time during which any of an execution's device events ran: they may overlap.
  Nanoseconds on_device(Timeline::Id execution) const { return by_execution_[execution]; }
  // Its own time on the host, less what it spent waiting for the device.
  Nanoseconds on_host(const Timeline::Execution& execution) const;

  RunSplit split(const Timeline::Run& run) const;

 private:
  const Timeline& timeline_;
  std::vector<bool> has_events_;
  std::vector<Nanoseconds> by_execution_;
  Coverage computing_, or_copying_, or_on_host_;  // each includes the one before
};

}  // namespace onnxscope
