#include "onnxscope/engines/onnxruntime/trace/event_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "onnxscope/engines/onnxruntime/trace/device_spans.h"

namespace onnxscope {
namespace {

constexpr Nanoseconds kShortestReliable = 20'000;  // the profiler adds about 2 µs to each node

bool owns_subgraph(const Timeline::Kernel& kernel) {
  constexpr std::array<std::string_view, 8> kOwners = {"If",         "Loop",         "Scan",     "SequenceMap",
                                                       "BeamSearch", "GreedySearch", "Sampling", "WhisperBeamSearch"};
  return std::find(kOwners.begin(), kOwners.end(), kernel.op_type) != kOwners.end();
}

// Only tensors are listed among a node's outputs.
bool may_list_no_outputs(const Timeline::Kernel& kernel) {
  constexpr std::array<std::string_view, 5> kWords = {"Sequence", "Optional", "Map", "Identity", "Memcpy"};
  return owns_subgraph(kernel) || std::any_of(kWords.begin(), kWords.end(), [&](std::string_view word) {
           return kernel.op_type.find(word) != std::string_view::npos;
         });
}

// For an event that starts no earlier than `owner`. Within rounding of the owner's end, the file's order decides.
bool lies_inside(const EventPlace& event, const EventPlace& owner) {
  return event.end <= owner.end + kRoundingError && (event.start < owner.end || event.position < owner.position);
}

class Assembler {
 public:
  using Id = Timeline::Id;
  static constexpr Id kNone = Timeline::kNone;

  explicit Assembler(EventLog log)
      : log_(std::move(log)), timeline_(std::move(log_.timeline)), prototypes_(std::exchange(timeline_.kernels, {})) {
    for (const Timeline::Kernel& kernel : prototypes_) is_owner_.push_back(owns_subgraph(kernel));
  }

  Timeline run() && {
    const RunIndex runs = index_runs();
    const std::vector<Id> execution_of = add_executions(runs);
    find_failures(runs);
    add_device_spans(log_, execution_of, timeline_);
    warn_of_odd_runs();
    timeline_.labels = log_.labels.texts();
    timeline_.shortest_reliable = kShortestReliable;
    return std::move(timeline_);
  }

 private:
  // Nodes that follow the last whole run make an unfinished one, for each thread.
  RunIndex index_runs() {
    const RunIndex whole(log_.runs);
    std::unordered_map<int64_t, Nanoseconds> last_start;
    for (const EventPlace& run : whole.runs()) last_start[run.thread] = run.start;
    std::map<int64_t, EventPlace> unfinished;
    for (const EventLog::Node& node : log_.nodes) {
      if (whole.find(node.place) != kNone || node.place.start < last_start[node.place.thread]) continue;
      EventPlace& run = unfinished.try_emplace(node.place.thread, node.place).first->second;
      run = {run.thread, std::min(run.start, node.place.start), std::max(run.end, node.place.end), log_.events};
    }
    for (const auto& [thread, run] : unfinished) log_.runs.push_back(run);

    RunIndex all(log_.runs);
    for (const EventPlace& run : all.runs()) {
      timeline_.runs.push_back(
          {static_cast<Id>(run.thread), run.start, run.end - run.start,
           run.position == log_.events ? Timeline::Outcome::kUnfinished : Timeline::Outcome::kCompleted});
    }
    return all;
  }

  // At one start, owners come first, the outer before the inner.
  std::vector<Id> nodes_by_start() const {
    const auto key = [&](Id id) {
      const EventPlace& place = log_.nodes[id].place;
      const int64_t direction = is_owner_[log_.nodes[id].kernel] ? -1 : 1;
      return std::tuple(place.start, direction, direction * place.end, direction * place.position);
    };
    const auto earlier = [&](Id a, Id b) { return key(a) < key(b); };
    std::vector<Id> order(log_.nodes.size());
    std::iota(order.begin(), order.end(), 0);
    if (!std::is_sorted(order.begin(), order.end(), earlier)) std::stable_sort(order.begin(), order.end(), earlier);
    return order;
  }

  std::vector<Id> add_executions(const RunIndex& runs) {
    std::vector<Id> execution_of(log_.nodes.size());
    std::vector<std::vector<Id>> open_owners(timeline_.threads.size());
    timeline_.executions.reserve(log_.nodes.size());
    for (const Id id : nodes_by_start()) {
      const EventLog::Node& node = log_.nodes[id];
      std::vector<Id>& owners = open_owners[node.place.thread];
      while (!owners.empty() && !lies_inside(node.place, log_.nodes[owners.back()].place)) owners.pop_back();
      execution_of[id] = static_cast<Id>(timeline_.executions.size());
      add_execution(node, owners.empty() ? kNone : execution_of[owners.back()], runs);
      if (is_owner_[node.kernel]) owners.push_back(id);
    }
    return execution_of;
  }

  void add_execution(const EventLog::Node& node, Id parent_id, const RunIndex& runs) {
    const Nanoseconds duration = node.place.end - node.place.start;
    Timeline::Execution* parent = parent_id == kNone ? nullptr : &timeline_.executions[parent_id];
    if (parent != nullptr) parent->own = std::max<Nanoseconds>(parent->own - duration, 0);
    const Id kernel = kernel_under(parent != nullptr ? parent->kernel : kNone, node.kernel);
    timeline_.kernels[kernel].signature = node.signature;
    timeline_.executions.push_back({.kernel = kernel,
                                    .run = parent != nullptr ? parent->run : runs.find(node.place),
                                    .parent = parent_id,
                                    .signature = node.signature,
                                    .memory = node.memory,
                                    .thread = static_cast<Id>(node.place.thread),
                                    .start = node.place.start,
                                    .total = duration,
                                    .own = duration,
                                    .pool = node.pool});
  }

  Id kernel_under(Id owner, Id prototype) {
    const auto [entry, added] = kernel_ids_.try_emplace((int64_t{owner} + 1) << 32 | prototype, kernel_ids_.size());
    if (added) timeline_.kernels.emplace_back(prototypes_[prototype]).owner = owner;
    return entry->second;
  }

  // Nothing marks a failure. Old releases leave the failing node's fence open, and later ones list no outputs for it.
  void find_failures(const RunIndex& runs) {
    std::vector<int64_t> open_fences(timeline_.runs.size());
    for (const EventLog::Fence& fence : log_.fences) {
      if (const Id run = runs.find(fence.place); run != kNone) open_fences[run] += fence.before ? 1 : -1;
    }
    last_execution_.assign(timeline_.runs.size(), nullptr);
    for (const Timeline::Execution& execution : timeline_.executions) {
      if (execution.run != kNone) last_execution_[execution.run] = &execution;
    }
    for (Id run = 0; run < timeline_.runs.size(); ++run) {
      const Timeline::Execution* last = last_execution_[run];
      const bool gave_nothing = last != nullptr && last->signature != kNone &&
                                timeline_.signatures[last->signature].outputs.empty() &&
                                !may_list_no_outputs(timeline_.kernels[last->kernel]);
      Timeline::Outcome& outcome = timeline_.runs[run].outcome;
      if (outcome == Timeline::Outcome::kCompleted && (open_fences[run] > 0 || gave_nothing)) {
        outcome = Timeline::Outcome::kFailed;
      }
    }
  }

  void warn_of_odd_runs() {
    const auto count = [&](Timeline::Outcome outcome) {
      return std::count_if(timeline_.runs.begin(), timeline_.runs.end(),
                           [&](auto run) { return run.outcome == outcome; });
    };
    const char* fate =
        count(Timeline::Outcome::kCompleted) > 0 ? "left out of the statistics" : "all that there is to measure";
    if (timeline_.runs.empty()) warn("no-runs", "the session was created but never run");
    if (const auto failed = count(Timeline::Outcome::kFailed)) {
      warn("failed-run", fmt::format("{} of {} run(s) failed: {}", failed, timeline_.runs.size(), fate));
    }
    if (const auto unfinished = count(Timeline::Outcome::kUnfinished)) {
      warn("unfinished-run", fmt::format("the trace ends inside {} run(s): {}", unfinished, fate));
    }
    if (const auto empty = std::count(last_execution_.begin(), last_execution_.end(), nullptr)) {
      warn("empty-run", fmt::format("{} of {} run(s) recorded no kernel, as when a CUDA graph is replayed", empty,
                                    timeline_.runs.size()));
    }
  }

  void warn(std::string kind, std::string message) {
    timeline_.warnings.push_back({std::move(kind), std::move(message)});
  }

  EventLog log_;
  Timeline timeline_;
  std::vector<Timeline::Kernel> prototypes_;
  std::vector<bool> is_owner_;
  std::unordered_map<int64_t, Id> kernel_ids_;
  std::vector<const Timeline::Execution*> last_execution_;
};

}  // namespace

Timeline assemble_timeline(EventLog log) { return Assembler(std::move(log)).run(); }

}  // namespace onnxscope
