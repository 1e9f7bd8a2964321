#pragma once

#include <optional>

#include "onnxscope/report/report.h"

namespace onnxscope {

// A measured time, and how far another measurement of the same thing might lie from it.
struct TimeEstimate {
  double us = 0;
  std::optional<double> margin_us = 0;  // half of a 95% interval; unknown after a single run, or disturbed ones

  // Kernels slow down together, so their margins add up in full.
  TimeEstimate& operator+=(const TimeEstimate& other);
};

// What differs between two processes that ran at different moments, and that no run within either can show, as a
// fraction. It is largest in a virtual machine, whose host's other guests can slow it by half for many seconds without
// a sign.
inline constexpr double kMarginBetweenQuietRuns = 0.08;
double margin_between_runs(const Report& report);

// Neighbouring runs are slow or fast together, so margins come from the medians of stretches of runs. They are
// widened for what differs between two processes. The report must have a latency.
TimeEstimate estimate_latency(const Report& report);
TimeEstimate estimate_time(const Report& report, const Report::Kernel& kernel, double between_runs);

// Fills in everything but the name and the operator.
Report::Change compare_times(const TimeEstimate& before, const TimeEstimate& after);

}  // namespace onnxscope
