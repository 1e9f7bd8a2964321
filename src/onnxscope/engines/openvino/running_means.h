#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "onnxscope/trace/timeline.h"

// OpenVINO tells only a kernel's mean time over all runs so far, rounded down to a microsecond. So after n runs their
// total is known to within n µs, and plain differences of totals would give a steady kernel of 5 µs runs of 25, 25 and
// -55. Instead a string is pulled taut through the intervals in which the totals lie, and its slopes are the times. Of
// all the series that agree with the readings, that one varies least: a change shows where the readings prove it.
namespace onnxscope {

// `means_us` has the reading after each run. The result has each run's time.
std::vector<Nanoseconds> times_behind(std::span<const int64_t> means_us);

}  // namespace onnxscope
