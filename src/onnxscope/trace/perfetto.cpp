#include "onnxscope/trace/perfetto.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxscope/base/json_writer.h"

namespace onnxscope {
namespace {

class PerfettoWriter {
 public:
  using Id = Timeline::Id;
  static constexpr Id kNone = Timeline::kNone;

  explicit PerfettoWriter(const Timeline& timeline) : timeline_(timeline), origin_(earliest_time()) {}

  std::string run() && {
    json_.member("displayTimeUnit", "ns");
    json_.key("traceEvents").list([&] {
      name_track("process_name", {kHost, 0}, "host");
      for (const Timeline::Phase& phase : timeline_.phases)
        write_slice(phase.name, "session", {kHost, phase.thread}, phase.start, phase.start + phase.duration);
      write_runs();
      write_executions();
      write_spans(timeline_.worker_spans, "worker", kHost);
      write_spans(timeline_.device_spans, "device", kDevice);
      write_spans(timeline_.other_spans, "provider", kProvider);
      name_tracks();
    });
    return std::move(json_).finish();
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
      write_slice(fmt::format("run {}{}", id, remark), "run", {kHost, run.thread}, run.start, run.start + run.duration);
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
    const Track track{kHost, execution.thread};
    write_slice(kernel.name.empty() ? kernel.op_type : kernel.name, kernel.op_type, track, start, end, [&] {
      json_.member("own_us", microseconds(execution.own));
      json_.member("op_type", kernel.op_type);
      json_.member("provider", kernel.provider);
      if (execution.signature != kNone) {
        json_.member("inputs", describe(timeline_.signatures[execution.signature].inputs));
        json_.member("outputs", describe(timeline_.signatures[execution.signature].outputs));
      }
      if (execution.pool.loops == 0) return;
      json_.member("parallel_loops", execution.pool.loops);
      json_.member("workers", execution.pool.workers);
      json_.member("wait_us", microseconds(execution.pool.wait));
    });
    if (execution.memory == kNone) return;
    write_event("C", "allocator bytes", track, [&] {
      json_.member("ts", since_origin(end));
      json_.key("args").object([&] {
        json_.member("in use", timeline_.memory[execution.memory].in_use);
        json_.member("held", timeline_.memory[execution.memory].held);
      });
    });
  }

  void write_spans(const std::vector<Timeline::Span>& spans, std::string_view category, Process process) {
    if (process != kHost && !spans.empty()) name_track("process_name", {process, 0}, category);
    for (const Timeline::Span& span : spans) {
      write_slice(timeline_.labels[span.label], category, {process, span.lane}, span.start, span.start + span.duration,
                  [&] {
                    if (span.execution != kNone)
                      json_.member("node", timeline_.kernels[timeline_.executions[span.execution].kernel].name);
                  });
    }
  }

  void name_tracks() {
    for (const auto& [process, lane] : tracks_) {
      name_track("thread_name", {process, lane},
                 process == kDevice ? timeline_.labels[lane] : fmt::format("thread {}", timeline_.threads[lane]));
    }
  }

  void name_track(std::string_view what, Track track, std::string_view name) {
    write_event("M", what, track, [&] { json_.key("args").object([&] { json_.member("name", name); }); });
  }

  void write_slice(
      std::string_view name, std::string_view category, Track track, Nanoseconds start, Nanoseconds end,
      FunctionRef<void()> write_arguments = [] {}) {
    tracks_.insert(track);
    write_event("X", name, track, [&] {
      json_.member("cat", category);
      json_.member("ts", since_origin(start));
      json_.member("dur", microseconds(end - start));
      json_.key("args").object(write_arguments);
    });
  }

  // Perfetto wants thread numbers that no two processes share, and takes 0 for the kernel's idle task.
  void write_event(std::string_view phase, std::string_view name, Track track, FunctionRef<void()> write_rest) {
    const int64_t process = track.first;
    json_.object([&] {
      json_.member("ph", phase);
      json_.member("pid", process);
      json_.member("tid", (int64_t{track.second} + 1) * 4 + process);
      json_.member("name", name);
      write_rest();
    });
  }

  double since_origin(Nanoseconds time) const { return microseconds(time - origin_); }

  const Timeline& timeline_;
  Nanoseconds origin_;
  JsonWriter json_;
  std::set<Track> tracks_;
};

}  // namespace

std::string to_perfetto(const Timeline& timeline) { return PerfettoWriter(timeline).run(); }

}  // namespace onnxscope
