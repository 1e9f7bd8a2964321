#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "onnxscope/report/report.h"

namespace onnxscope {

// A figure of the machine, and the work that shows it.
struct RateProbe {
  Report::Measure* best;  // in FLOPs or bytes a nanosecond. Several probes may compete for one
  int threads;
  std::function<int64_t(int thread)> work;  // one thread's share, which returns its FLOPs or bytes
  int warm_ups = 1;  // calls before the timed one, which fill the caches and wake the vector units
  int weight = 1;    // its claim on the time
  int64_t spent_ns = 0;
};

// Samples every probe at least once, and then in turns, so that a busy moment spoils a few samples of every figure
// rather than all the samples of one. Whatever else the machine does can only slow a sample, so the fastest is kept.
void sample_in_turns(std::span<RateProbe> probes, int64_t duration_ns);

}  // namespace onnxscope
