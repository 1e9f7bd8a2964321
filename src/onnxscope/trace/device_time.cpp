#include "onnxscope/trace/device_time.h"

#include <algorithm>
#include <map>
#include <utility>

namespace onnxscope {

DeviceTime::DeviceTime(const Timeline& timeline) : timeline_(timeline), has_events_(timeline.kernels.size()) {
  using Stretches = std::vector<Coverage::Stretch>;
  std::map<Timeline::Id, Stretches> of_executions;
  Stretches busy, copies, host;
  for (const Timeline::Span& span : timeline.device_spans) {
    const Coverage::Stretch stretch{span.start, span.start + span.duration};
    (span.is_copy ? copies : busy).push_back(stretch);
    if (span.execution != Timeline::kNone) of_executions[span.execution].push_back(stretch);
  }
  if (of_executions.empty()) return;
  by_execution_.resize(timeline.executions.size());
  for (auto& [execution, stretches] : of_executions) {
    by_execution_[execution] = Coverage(std::move(stretches)).total();
    has_events_[timeline.executions[execution].kernel] = true;
  }
  for (const Timeline::Execution& execution : timeline.executions) {
    const bool transfers = timeline.kernels[execution.kernel].conversion == Conversion::kTransfer;
    (transfers ? copies : host).push_back({execution.start, execution.start + execution.total});
  }
  computing_ = Coverage(busy);
  busy.insert(busy.end(), copies.begin(), copies.end());
  or_copying_ = Coverage(busy);
  busy.insert(busy.end(), host.begin(), host.end());
  or_on_host_ = Coverage(std::move(busy));
}

// A kernel on the processor works while the device does.
Nanoseconds DeviceTime::on_host(const Timeline::Execution& execution) const {
  const Timeline::Kernel& kernel = timeline_.kernels[execution.kernel];
  if (kernel.device == DeviceKind::kCpu && kernel.conversion != Conversion::kTransfer) return execution.own;
  return std::max<Nanoseconds>(execution.own - computing_.within({execution.start, execution.start + execution.total}),
                               0);
}

RunSplit DeviceTime::split(const Timeline::Run& run) const {
  const Coverage::Stretch whole{run.start, run.start + run.duration};
  const Nanoseconds device = computing_.within(whole), with_copies = or_copying_.within(whole),
                    busy = or_on_host_.within(whole);
  return {microseconds(device), microseconds(with_copies - device), microseconds(busy - with_copies),
          microseconds(run.duration - busy)};
}

}  // namespace onnxscope
