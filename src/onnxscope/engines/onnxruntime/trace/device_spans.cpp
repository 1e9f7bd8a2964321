#include "onnxscope/engines/onnxruntime/trace/device_spans.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

namespace onnxscope {
namespace {

// WebGPU lists its programs in the order of their launch, each under its node's name. Which of the node's executions
// launched one must be told from that order alone, and the programs may differ with the shapes. `programs` are
// positions in `devices`. The result has, for each, the number of its execution.
std::vector<size_t> executions_of_programs(const std::vector<EventLog::Device>& devices,
                                           const std::vector<size_t>& programs, size_t executions) {
  std::vector<size_t> numbers(programs.size());
  const auto splits_where = [&](auto begins_anew) {
    for (size_t i = 1, first = 0; i < programs.size(); ++i) {
      if (begins_anew(first, i)) first = i;
      numbers[i] = numbers[i - 1] + (first == i ? 1 : 0);
    }
    return numbers.back() + 1 == executions;
  };
  const auto after_another_node = [&](size_t /*first*/, size_t i) { return programs[i] != programs[i - 1] + 1; };
  const auto starts_over = [&](size_t first, size_t i) {
    return after_another_node(first, i) || devices[programs[i]].label == devices[programs[first]].label;
  };
  if (splits_where(after_another_node) || splits_where(starts_over)) return numbers;
  for (size_t i = 0; i < programs.size(); ++i) numbers[i] = i * executions / programs.size();
  return numbers;
}

// A device runs its kernels after their node has returned, so they are tied by name and by order. Only a provider that
// computes while its node runs is tied by time.
class DeviceLinker {
 public:
  using Id = Timeline::Id;
  using Link = EventLog::Link;

  DeviceLinker(EventLog& log, const std::vector<Id>& execution_of, const Timeline& timeline) : log_(log) {
    std::vector<Id> name_of;
    name_of.reserve(timeline.kernels.size());
    for (const Timeline::Kernel& kernel : timeline.kernels) name_of.push_back(log.labels.intern(kernel.name));
    for (Id node = 0; node < log.nodes.size(); ++node) {
      all_nodes_.push_back(node);
      nodes_named_[name_of[timeline.executions[execution_of[node]].kernel]].push_back(node);
    }
    link_programs();
  }

  // Of the log's device event at that position.
  std::optional<Id> node_of(size_t position) {
    const EventLog::Device& device = log_.devices[position];
    if (device.link == Link::kNothing) return std::nullopt;
    if (device.link == Link::kOccurrence) return launchers_[position];
    if (device.link == Link::kEnclosing) return node_around(device.place.start);
    const std::vector<Id>& nodes = device.link == Link::kPreviousNode ? all_nodes_ : nodes_named_[device.node_name];
    const auto next = std::partition_point(
        nodes.begin(), nodes.end(), [&](Id node) { return log_.nodes[node].place.position < device.place.position; });
    if (device.link == Link::kNextNamed) return next == nodes.end() ? std::nullopt : std::optional(*next);
    return next == nodes.begin() ? std::nullopt : std::optional(next[-1]);
  }

 private:
  void link_programs() {
    std::unordered_map<Id, std::vector<size_t>> by_node;
    for (size_t position = 0; position < log_.devices.size(); ++position) {
      if (log_.devices[position].link == Link::kOccurrence)
        by_node[log_.devices[position].node_name].push_back(position);
    }
    launchers_.resize(log_.devices.size());
    for (const auto& [name, programs] : by_node) {
      const std::vector<Id>& nodes = nodes_named_[name];
      if (nodes.empty()) continue;
      for (size_t i = 0; const size_t number : executions_of_programs(log_.devices, programs, nodes.size()))
        launchers_[programs[i++]] = nodes[number];
    }
  }

  // Nodes are written as they end.
  std::optional<Id> node_around(Nanoseconds time) const {
    const auto node = std::ranges::partition_point(all_nodes_, [&](Id id) { return log_.nodes[id].place.end < time; });
    const bool holds_it = node != all_nodes_.end() && log_.nodes[*node].place.start <= time + kRoundingError;
    return holds_it ? std::optional(*node) : std::nullopt;
  }

  const EventLog& log_;
  std::vector<Id> all_nodes_;
  std::unordered_map<Id, std::vector<Id>> nodes_named_;
  std::vector<std::optional<Id>> launchers_;  // by device event
};

}  // namespace

void add_device_spans(EventLog& log, const std::vector<Timeline::Id>& execution_of, Timeline& timeline) {
  if (log.devices.empty()) return;
  DeviceLinker linker(log, execution_of, timeline);
  int64_t untied = 0;
  Nanoseconds clock_shift = 0;  // the least that starts no WebGPU program before its node
  for (size_t position = 0; const EventLog::Device& device : log.devices) {
    const auto node = linker.node_of(position++);
    if (!node && !device.is_copy) ++untied;  // a run's inputs and outputs are copied outside any node
    if (node && device.link == EventLog::Link::kOccurrence) {
      clock_shift = std::max(clock_shift, log.nodes[*node].place.start - device.place.start);
    }
    timeline.device_spans.push_back({device.label, device.stream, node ? execution_of[*node] : Timeline::kNone,
                                     device.place.start, device.place.end - device.place.start, device.is_copy});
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
