#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "onnxscope/advice/invocation.h"
#include "onnxscope/base/function_ref.h"
#include "onnxscope/engines/habits.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

using KernelPositions = std::vector<int64_t>;

// What the rules that make findings share. A kernel is blamed once, so that savings add up: specific rules go first.
class FindingSearch {
 public:
  explicit FindingSearch(Report& report, const EngineHabits& habits = {});
  FindingSearch(Report& report, const EngineHabits& habits, Invocation invocation);

  const Report& report() const { return report_; }
  const Report::Kernel& kernel(int64_t position) const { return report_.kernels[position]; }
  // Then the times say what a model spends its time on, but not how long that takes or how well threads share it.
  bool is_disturbed() const { return report_.latency && report_.latency->disturbed; }
  bool is_blamed(int64_t position) const { return blamed_[position]; }
  const EngineHabits& habits() const { return habits_; }
  const Invocation& invocation() const { return invocation_; }

  // Among those that no finding has blamed yet.
  KernelPositions select(FunctionRef<bool(const Report::Kernel&)> wanted) const;

  // Without what the profiler added.
  double time_of(const Report::Kernel& kernel) const;
  double time_of(const KernelPositions& kernels) const;
  bool matters(double time_us, double least_share) const { return time_us > 0 && time_us >= least_share * total_us_; }

  // "3 kernels, 1.20 ms, 15.0% of the time; the slowest is 'conv1'"
  std::string evidence(const KernelPositions& kernels) const;
  // "Add, Cast and 3 more"
  std::string operators_among(const KernelPositions& kernels) const;

  // Its remedy will end with `test`, the command that measures what it gains.
  void add(Report::Finding finding, std::string_view test);

 private:
  Report& report_;
  EngineHabits habits_;
  Invocation invocation_;
  std::vector<bool> blamed_;
  double profiler_us_per_call_ = 0, scale_ = 1, total_us_ = 0;
  bool only_launches_ = false;  // so that any other kernel's time may be a wait for the device
};

}  // namespace onnxscope
