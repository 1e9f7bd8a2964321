#include "onnxscope/engines/onnxruntime/trace/event_collector.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/engines/onnxruntime/providers.h"
#include "onnxscope/engines/onnxruntime/trace/event_fields.h"
#include "onnxscope/engines/onnxruntime/trace/event_names.h"
#include "onnxscope/engines/onnxruntime/trace/event_stream.h"

namespace onnxscope {
namespace {

constexpr int64_t kEventCap = 1'000'000;

enum class EventKind : uint8_t { kNode, kFence, kRun, kExecutor, kPhase, kDeviceKernel, kWebGpu, kOther };

// The host's events are known by their names alone.
EventKind kind_of(const EventFields& event) {
  if (event.category == "Kernel") return EventKind::kDeviceKernel;
  if (event.category == "Api") {
    return std::count(event.name.begin(), event.name.end(), '&') >= 2 ? EventKind::kWebGpu : EventKind::kOther;
  }
  if (event.name.ends_with(event_names::kKernelSuffix)) return EventKind::kNode;
  if (event_names::node_of(event.name) != event.name) return EventKind::kFence;
  if (event.name == event_names::kRun) return EventKind::kRun;
  if (event.name.ends_with(event_names::kExecutorSuffix)) return EventKind::kExecutor;
  if (event.name.starts_with("model_loading") || event.name == event_names::kInitialization) return EventKind::kPhase;
  return EventKind::kOther;
}

}  // namespace

// Copies each event's fields on a worker, and numbers their strings on delivery.
class EventCollector::Batch : public EventBatch {
 public:
  explicit Batch(EventCollector& collector) : collector_(collector), log_(collector.log_) {}

  void add(const simdjson::dom::object& json) override {
    fields_.read(json);
    const EventKind kind = kind_of(fields_);
    if (!fields_.start || !fields_.duration) {
      if (kind != EventKind::kOther) ++untimed_;
      return;
    }
    Event& event = events_.emplace_back(Event{.kind = kind});
    event.place = {fields_.thread, *fields_.start, *fields_.start + *fields_.duration};
    event.name = keep(fields_.name);
    event.op_type = keep(fields_.op_type);
    event.parent_name = keep(fields_.parent_name);
    event.stream = keep(fields_.stream);
    event.inside_parent = fields_.inside_parent;
    if (event.kind != EventKind::kNode) return;
    event.provider = keep(fields_.provider);
    event.signature = keep(fields_.signature);
    event.node_index = fields_.node_index;
    event.memory = fields_.memory;
    event.pool = fields_.pool;
    event.worker_tasks = keep_all<int64_t>(fields_.worker_tasks);
  }

  void deliver() override {
    collector_.untimed_ += untimed_;
    for (Event& event : events_) {
      const bool on_device = event.kind == EventKind::kDeviceKernel || event.kind == EventKind::kWebGpu;
      if (!on_device && event.kind != EventKind::kOther) ++collector_.recognised_;
      collector_.truncated_ |= event.name == event_names::kTruncated;
      event.place = {on_device ? Timeline::kNone : collector_.thread_id(event.place.thread),
                     event.place.start + collector_.file_start_, event.place.end + collector_.file_start_,
                     log_.events++};
      collector_.latest_end_ = std::max(collector_.latest_end_, event.place.end);
      file(event);
    }
  }

 private:
  struct Event {
    EventKind kind = EventKind::kOther;
    EventPlace place;
    std::string_view name, op_type, provider, parent_name, stream, signature;
    bool inside_parent = false;
    int64_t node_index = -1;
    std::optional<Timeline::Memory> memory;
    Timeline::PoolUse pool;
    std::span<const int64_t> worker_tasks;
  };

  template <class T>
  std::span<const T> keep_all(std::span<const T> items) {
    if (items.empty()) return {};
    T* copy = std::pmr::polymorphic_allocator<T>(&storage_).allocate(items.size());
    std::copy(items.begin(), items.end(), copy);
    return {copy, items.size()};
  }

  std::string_view keep(std::string_view text) { return {keep_all<char>(text).data(), text.size()}; }

  void file(const Event& event) {
    const auto thread = static_cast<Timeline::Id>(event.place.thread);
    const Nanoseconds start = event.place.start, duration = event.place.end - start;
    switch (event.kind) {
      case EventKind::kNode: return file_node(event);
      case EventKind::kFence:
        return log_.fences.push_back({event.place, event.name.ends_with(event_names::kFenceBeforeSuffix)});
      case EventKind::kRun: return log_.runs.push_back(event.place);
      case EventKind::kPhase: return log_.timeline.phases.push_back({std::string(event.name), thread, start, duration});
      case EventKind::kDeviceKernel: return file_device_kernel(event);
      case EventKind::kWebGpu: return file_webgpu_program(event);
      case EventKind::kOther:
        return log_.timeline.other_spans.push_back(
            {log_.labels.intern(event.name), thread, Timeline::kNone, start, duration});
      case EventKind::kExecutor: return;
    }
  }

  void file_node(const Event& event) {
    Timeline& timeline = log_.timeline;
    EventLog::Node node{.place = event.place, .kernel = kernel_id(event), .pool = event.pool};
    if (!event.signature.empty()) {
      node.signature = collector_.signature_keys_.intern(event.signature);
      if (node.signature == timeline.signatures.size())
        timeline.signatures.push_back(unpack_signature(event.signature));
    }
    if (event.memory) {
      node.memory = static_cast<Timeline::Id>(timeline.memory.size());
      timeline.memory.push_back(*event.memory);
    }
    const int32_t helpers = collector_.count_helpers(event.worker_tasks);
    if (node.pool.loops > 0) node.pool.workers = helpers;
    log_.nodes.push_back(node);
  }

  Timeline::Id kernel_id(const Event& event) {
    const std::array<int64_t, 3> numbers = {event.node_index, std::ssize(event.name), std::ssize(event.op_type)};
    key_.assign(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
    const Timeline::Id id =
        collector_.kernel_keys_.intern(key_.append(event.name).append(event.op_type).append(event.provider));
    if (id == log_.timeline.kernels.size()) {
      log_.timeline.kernels.push_back({.name = std::string(event_names::node_of(event.name)),
                                       .op_type = std::string(event.op_type),
                                       .provider = std::string(event.provider),
                                       .index = event.node_index});
      classify(log_.timeline.kernels.back());
    }
    return id;
  }

  void file_device_kernel(const Event& event) {
    using enum EventLog::Link;
    if (event.parent_name == event_names::kInitialization)
      return;  // the weights, whose copying is a part of that phase
    const EventLog::Link link = event.inside_parent                                            ? kEnclosing
                                : event.parent_name.ends_with(event_names::kFenceBeforeSuffix) ? kNextNamed
                                : !event.parent_name.empty()                                   ? kPreviousNamed
                                : !event.op_type.empty()                                       ? kPreviousNode
                                                                                               : kNothing;
    log_.devices.push_back({event.place, log_.labels.intern(event.name),
                            log_.labels.intern(event.stream.empty() ? "device" : "stream " + std::string(event.stream)),
                            log_.labels.intern(event_names::node_of(event.parent_name)), link,
                            event.name.starts_with("Memcpy")});
  }

  // Its name is "node&operator&program".
  void file_webgpu_program(const Event& event) {
    const size_t program = event.name.rfind('&');
    const std::string_view node = event.name.substr(0, event.name.rfind('&', program - 1));
    log_.devices.push_back({event.place, log_.labels.intern(event.name.substr(program + 1)),
                            log_.labels.intern("WebGPU"), log_.labels.intern(node), EventLog::Link::kOccurrence});
  }

  EventCollector& collector_;
  EventLog& log_;
  std::pmr::monotonic_buffer_resource storage_;
  std::vector<Event> events_;
  EventFields fields_;
  std::string key_;
  int64_t untimed_ = 0;
};

std::vector<Warning> EventCollector::add(const TraceText& text) {
  require(latest_end_ < int64_t{1} << 61, "the traces' times add up to more than 64 bits hold");
  file_start_ = latest_end_ == 0 ? 0 : latest_end_ + 2 * kRoundingError;
  recognised_ = untimed_ = 0;
  truncated_ = false;
  std::vector<Warning> warnings = stream_events(text, [&] { return std::make_unique<Batch>(*this); });
  require(recognised_ > 0, "this is not a trace from onnxruntime: it holds no whole Session or Node event");
  if (truncated_ || recognised_ == kEventCap) {
    warnings.push_back(
        {"event-cap", "onnxruntime stopped recording at its limit of events, so later runs are missing"});
  }
  if (untimed_ > 0) {
    warnings.push_back(
        {"damaged-trace", fmt::format("{} event(s) without a usable \"ts\" and \"dur\" were left out", untimed_)});
  }
  return warnings;
}

Timeline EventCollector::finish(std::vector<Warning> warnings) && {
  log_.timeline.warnings = std::move(warnings);
  return assemble_timeline(std::move(log_));
}

Timeline::Id EventCollector::thread_id(int64_t thread) {
  const auto [entry, added] = thread_ids_.try_emplace(thread, thread_ids_.size());
  if (added) log_.timeline.threads.push_back(thread);
  return entry->second;
}

// The workers that ran a task since the node before.
int32_t EventCollector::count_helpers(std::span<const int64_t> worker_tasks) {
  if (worker_tasks.empty()) return 0;
  log_.timeline.pool_threads = static_cast<int>(worker_tasks.size()) + 1;
  worker_tasks_.resize(worker_tasks.size());
  int32_t helpers = 0;
  for (size_t worker = 0; worker < worker_tasks.size(); ++worker) {
    if (std::exchange(worker_tasks_[worker], worker_tasks[worker]) != worker_tasks[worker]) ++helpers;
  }
  return helpers;
}

}  // namespace onnxscope
