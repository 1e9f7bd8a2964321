#include "onnxscope/trace/perfetto.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxscope/base/unicode.h"

namespace onnxscope {
namespace {

class PerfettoWriter {
 public:
  using Id = Timeline::Id;
  static constexpr Id kNone = Timeline::kNone;

  explicit PerfettoWriter(const Timeline& timeline) : timeline_(timeline), origin_(earliest_time()) {}

  std::string run() && {
    json_ = R"({"displayTimeUnit":"ns","traceEvents":[)";
    name_track("process_name", {kHost, 0}, "host");
    for (const Timeline::Phase& phase : timeline_.phases) {
      begin_slice(phase.name, "session", {kHost, phase.thread}, phase.start, phase.start + phase.duration);
      json_ += "}}";
    }
    write_runs();
    write_executions();
    write_spans(timeline_.worker_spans, "worker", kHost);
    write_spans(timeline_.device_spans, "device", kDevice);
    write_spans(timeline_.other_spans, "provider", kProvider);
    name_tracks();
    return std::move(json_ += "\n]}\n");
  }

 private:
  enum Process { kHost = 1, kDevice, kProvider };
  using Track = std::pair<Process, Id>;

  Nanoseconds earliest_time() const {
    const Nanoseconds first_run = timeline_.runs.empty() ? 0 : timeline_.runs.front().start;
    return timeline_.phases.empty() ? first_run : std::min(first_run, timeline_.phases.front().start);
  }

  void write_runs() {
    for (Id id = 0; id < timeline_.runs.size(); ++id) {
      const Timeline::Run& run = timeline_.runs[id];
      const char* remark = run.outcome == Timeline::Outcome::kFailed       ? " (failed)"
                           : run.outcome == Timeline::Outcome::kUnfinished ? " (unfinished)"
                                                                           : "";
      begin_slice(fmt::format("run {}{}", id, remark), "run", {kHost, run.thread}, run.start, run.start + run.duration);
      json_ += "}}";
    }
  }

  // Perfetto drops a slice that outlasts its parent, as rounding makes some do, so those are clipped.
  void write_executions() {
    std::vector<Nanoseconds> ends;
    ends.reserve(timeline_.executions.size());
    for (const Timeline::Execution& execution : timeline_.executions) {
      Nanoseconds end = execution.start + execution.total;
      if (execution.parent != kNone) {
        end = std::min(end, ends[execution.parent]);
      } else if (execution.run != kNone) {
        end = std::min(end, timeline_.runs[execution.run].start + timeline_.runs[execution.run].duration);
      }
      ends.push_back(end);
      write_execution(execution, std::min(execution.start, end), end);
    }
  }

  void write_execution(const Timeline::Execution& execution, Nanoseconds start, Nanoseconds end) {
    const Timeline::Kernel& kernel = timeline_.kernels[execution.kernel];
    begin_slice(kernel.name.empty() ? kernel.op_type : kernel.name, kernel.op_type, {kHost, execution.thread}, start,
                end);
    print(R"("own_us":{})", microseconds(execution.own));
    add_text("op_type", kernel.op_type);
    add_text("provider", kernel.provider);
    if (execution.signature != kNone) {
      add_text("inputs", describe(timeline_.signatures[execution.signature].inputs));
      add_text("outputs", describe(timeline_.signatures[execution.signature].outputs));
    }
    if (const auto& [loops, workers, wait] = execution.pool; loops > 0) {
      print(R"(,"parallel_loops":{},"workers":{},"wait_us":{})", loops, workers, microseconds(wait));
    }
    json_ += "}}";
    if (execution.memory == kNone) return;
    begin_event('C', "allocator bytes", {kHost, execution.thread});
    print(R"(,"ts":{},"args":{{"in use":{},"held":{}}}}})", since_origin(end),
          timeline_.memory[execution.memory].in_use, timeline_.memory[execution.memory].held);
  }

  void write_spans(const std::vector<Timeline::Span>& spans, std::string_view category, Process process) {
    if (process != kHost && !spans.empty()) name_track("process_name", {process, 0}, category);
    for (const Timeline::Span& span : spans) {
      begin_slice(timeline_.labels[span.label], category, {process, span.lane}, span.start, span.start + span.duration);
      if (span.execution != kNone) {
        json_ += R"("node":)";
        append_json_string(json_, timeline_.kernels[timeline_.executions[span.execution].kernel].name);
      }
      json_ += "}}";
    }
  }

  void name_tracks() {
    for (const auto& [process, lane] : tracks_) {
      name_track("thread_name", {process, lane},
                 process == kDevice ? timeline_.labels[lane] : fmt::format("thread {}", timeline_.threads[lane]));
    }
  }

  void name_track(std::string_view what, Track track, std::string_view name) {
    begin_event('M', what, track);
    json_ += R"(,"args":{"name":)";
    append_json_string(json_, name);
    json_ += "}}";
  }

  // Leaves the slice's arguments open.
  void begin_slice(std::string_view name, std::string_view category, Track track, Nanoseconds start, Nanoseconds end) {
    tracks_.insert(track);
    begin_event('X', name, track);
    add_text("cat", category);
    print(R"(,"ts":{},"dur":{},"args":{{)", since_origin(start), microseconds(end - start));
  }

  // Perfetto wants thread numbers that no two processes share, and takes 0 for the kernel's idle task.
  void begin_event(char phase, std::string_view name, Track track) {
    const int64_t process = track.first;
    print(R"({}{{"ph":"{}","pid":{},"tid":{})", json_.back() == '[' ? "\n" : ",\n", phase, process,
          (int64_t{track.second} + 1) * 4 + process);
    add_text("name", name);
  }

  void add_text(std::string_view key, std::string_view text) {
    print(R"(,"{}":)", key);
    append_json_string(json_, text);
  }

  template <class... Args>
  void print(fmt::format_string<const Args&...> format, const Args&... arguments) {
    fmt::format_to(std::back_inserter(json_), format, arguments...);
  }

  double since_origin(Nanoseconds time) const { return microseconds(time - origin_); }

  const Timeline& timeline_;
  Nanoseconds origin_;
  std::string json_;
  std::set<Track> tracks_;
};

}  // namespace

std::string to_perfetto(const Timeline& timeline) { return PerfettoWriter(timeline).run(); }

}  // namespace onnxscope
