#include "onnxscope/advice/finding_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/report/finding_text.h"

namespace onnxscope {
namespace {

// A profiler may format a node's shapes inside the interval that it times. More than this is noise.
constexpr double kMostProfilerUsPerCall = 5;

}  // namespace

FindingSearch::FindingSearch(Report& report, const EngineHabits& habits)
    : FindingSearch(report, habits, invocation_in(report)) {}

FindingSearch::FindingSearch(Report& report, const EngineHabits& habits, Invocation invocation)
    : report_(report), habits_(habits), invocation_(std::move(invocation)), blamed_(report.kernels.size()) {
  double calls = 0, profiled_us = 0;
  for (const Report::Kernel& kernel : report.kernels) {
    calls += kernel.calls;
    profiled_us += kernel.median_us;
  }
  if (report.latency && report.latency->median_us && calls > 0) {
    profiler_us_per_call_ = std::clamp((profiled_us - *report.latency->median_us) / calls, 0.0, kMostProfilerUsPerCall);
  }
  for (const Report::Kernel& kernel : report.kernels) total_us_ += time_of(kernel);
  // Nothing can save more than a run takes without the profiler.
  const bool timed_apart = report.latency && report.latency->median_us != report.latency->profiled_median_us;
  if (timed_apart && report.latency->median_us > 0 && report.latency->median_us < total_us_) {
    scale_ = *report.latency->median_us / total_us_;
    total_us_ *= scale_;
  }
  only_launches_ = std::ranges::any_of(
      report.kernels, [](const Report::Kernel& kernel) { return kernel.time_source == TimeSource::kLaunch; });
}

KernelPositions FindingSearch::select(FunctionRef<bool(const Report::Kernel&)> wanted) const {
  KernelPositions positions;
  for (int64_t position = 0; position < std::ssize(report_.kernels); ++position) {
    if (!is_blamed(position) && wanted(kernel(position))) positions.push_back(position);
  }
  return positions;
}

double FindingSearch::time_of(const Report::Kernel& kernel) const {
  return scale_ * std::max(kernel.median_us - kernel.calls * profiler_us_per_call_, 0.0);
}

double FindingSearch::time_of(const KernelPositions& kernels) const {
  double time_us = 0;
  for (const int64_t position : kernels) time_us += time_of(kernel(position));
  return time_us;
}

std::string FindingSearch::evidence(const KernelPositions& kernels) const {
  const double time_us = time_of(kernels);
  const Report::Kernel& slowest =
      kernel(std::ranges::max(kernels, {}, [&](int64_t position) { return kernel(position).median_us; }));
  return fmt::format("{}, {}, {} of the time{} '{}'", counted(std::ssize(kernels), "kernel"), time_text(time_us),
                     percent_text(total_us_ > 0 ? time_us / total_us_ : 0),
                     kernels.size() == 1 ? ":" : "; the slowest is",
                     slowest.label.empty() ? slowest.name : slowest.label);
}

std::string FindingSearch::operators_among(const KernelPositions& kernels) const {
  std::set<std::string> names;
  for (const int64_t position : kernels) names.insert(kernel(position).op_type);
  return list_of(std::vector(names.begin(), names.end()), 5);
}

void FindingSearch::add(Report::Finding finding, std::string_view test) {
  finding.remedy.append(kBeforeTest).append(test);
  if (is_disturbed() || only_launches_) finding.saving_us.reset();
  std::ranges::stable_sort(finding.kernels, std::greater(),
                           [&](int64_t position) { return kernel(position).median_us; });
  for (const int64_t position : finding.kernels) blamed_[position] = true;
  report_.findings.push_back(std::move(finding));
}

}  // namespace onnxscope
