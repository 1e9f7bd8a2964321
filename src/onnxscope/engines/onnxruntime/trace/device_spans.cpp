#include "onnxscope/engines/onnxruntime/trace/device_spans.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

namespace onnxscope {
namespace {

// A device runs its kernels after their node has returned, so they are tied by name and by order, never by time.
class DeviceLinker {
 public:
  using Id = Timeline::Id;

  DeviceLinker(EventLog& log, const std::vector<Id>& execution_of, const Timeline& timeline) : log_(log) {
    std::vector<Id> name_of;
    name_of.reserve(timeline.kernels.size());
    for (const Timeline::Kernel& kernel : timeline.kernels) name_of.push_back(log.labels.intern(kernel.name));
    for (Id node = 0; node < log.nodes.size(); ++node) {
      all_nodes_.push_back(node);
      nodes_named_[name_of[timeline.executions[execution_of[node]].kernel]].push_back(node);
    }
    for (const EventLog::Device& device : log.devices) ++occurrences_[{device.node_name, device.label}].total;
  }

  // Call once for each event, in the file's order.
  std::optional<Id> node_of(const EventLog::Device& device) {
    using enum EventLog::Link;
    if (device.link == kNothing) return std::nullopt;
    const std::vector<Id>& nodes = device.link == kPreviousNode ? all_nodes_ : nodes_named_[device.node_name];
    if (nodes.empty()) return std::nullopt;
    if (device.link == kOccurrence) {
      auto& [seen, total] = occurrences_[{device.node_name, device.label}];
      return nodes[seen++ * nodes.size() / total];
    }
    const auto next = std::partition_point(
        nodes.begin(), nodes.end(), [&](Id node) { return log_.nodes[node].place.position < device.place.position; });
    if (device.link == kNextNamed) return next == nodes.end() ? std::nullopt : std::optional(*next);
    return next == nodes.begin() ? std::nullopt : std::optional(next[-1]);
  }

 private:
  struct Occurrences {
    size_t seen = 0, total = 0;
  };

  const EventLog& log_;
  std::vector<Id> all_nodes_;
  std::unordered_map<Id, std::vector<Id>> nodes_named_;
  std::map<std::pair<Id, Id>, Occurrences> occurrences_;
};

}  // namespace

void add_device_spans(EventLog& log, const std::vector<Timeline::Id>& execution_of, Timeline& timeline) {
  if (log.devices.empty()) return;
  DeviceLinker linker(log, execution_of, timeline);
  int64_t untied = 0;
  Nanoseconds clock_shift = 0;  // the least that starts no WebGPU program before its node
  for (const EventLog::Device& device : log.devices) {
    const auto node = linker.node_of(device);
    if (!node) ++untied;
    if (node && device.link == EventLog::Link::kOccurrence) {
      clock_shift = std::max(clock_shift, log.nodes[*node].place.start - device.place.start);
    }
    timeline.device_spans.push_back({device.label, device.stream, node ? execution_of[*node] : Timeline::kNone,
                                     device.place.start, device.place.end - device.place.start});
  }
  for (size_t index = 0; index < log.devices.size(); ++index) {
    if (log.devices[index].link == EventLog::Link::kOccurrence) timeline.device_spans[index].start += clock_shift;
  }
  if (untied > 0) {
    timeline.warnings.push_back(
        {"untied-device-events", fmt::format("{} of {} device event(s) name no node of the trace, so their time is in "
                                             "no kernel",
                                             untied, log.devices.size())});
  }
}

}  // namespace onnxscope
