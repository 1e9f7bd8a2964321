#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// "threads", or the name of a dimension, and the values to try.
struct SweepPlan {
  static constexpr std::string_view kThreads = Report::Sweep::kThreads;

  std::string parameter;
  std::vector<int64_t> values;
};

// The plan's values in rising order, each once. Throws unless there are two or more, all positive.
std::vector<int64_t> values_to_sweep(const SweepPlan& plan);

// Profiles each value, in rising order. The result is the report of the largest, with the sweep and its findings added.
Report sweep(SweepPlan plan, FunctionRef<Report(int64_t value)> profile_at);

}  // namespace onnxscope
