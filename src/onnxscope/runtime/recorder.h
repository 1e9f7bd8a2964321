#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/graph/tensor.h"
#include "onnxscope/parallel/regions.h"
#include "onnxscope/trace/timeline.h"
#include "onnxscope/trace/timeline_builder.h"

namespace onnxscope {

class Graph;
struct Step;

// The outermost parallel regions of one kernel, over all of the recorded runs.
struct KernelRegions {
  int64_t regions = 0;
  int admitted_threads = 0, observed_threads = 0;  // the most in any region
  int64_t wall_time_ns = 0;
  int64_t offered_time_ns = 0;  // wall time times admitted threads
  int64_t busy_time_ns = 0;
  int64_t level_time_ns = 0;  // what the busy time would be if every admitted thread had worked as long as the slowest
  Usage usage;

  void add(const ParallelRegionEvent& event);

  // As ParallelRegionEvent defines them.
  std::optional<double> cpu_utilization() const;
  std::optional<double> imbalance() const;
};

struct Recording {
  struct Kernel {
    std::optional<int64_t> executed_macs;  // of one execution, where they differ from the model's
    KernelRegions regions;
  };

  Timeline timeline;
  std::vector<Kernel> kernels;  // as in the timeline
  int64_t dropped_regions = 0;
};

// Times the runs that it is passed to, which must be those of one session, one at a time. A step that is only a view of
// its input, or that follows from shapes alone, does not run and is not recorded.
class RunRecorder {
 public:
  enum class Detail { kKernels, kRegions, kCounters };  // each includes the one before; the last adds Usage

  RunRecorder(int threads, Detail detail = Detail::kKernels);

  Recording finish() &&;

  // For the session. While a run lasts, these only note the time.
  ParallelRegionCollector* collector() const { return collector_.get(); }
  void begin_run(const Graph& graph);
  void begin_step(const Step& step);
  void end_step(const Step& step, std::span<const Datum* const> inputs = {}, std::span<Datum* const> outputs = {},
                std::optional<int64_t> executed_macs = std::nullopt);
  void end_run();

 private:
  using Id = Timeline::Id;

  struct Mark {
    Nanoseconds time;
    Id kernel;
    bool begins;
    Id signature;  // where it differs from the kernel's last
  };

  struct Seen {
    Id kernel = Timeline::kNone;
    std::optional<std::vector<int64_t>> shapes;  // each operand's rank and sizes
  };

  Id kernel_of(const Step& step);
  Timeline::PoolUse add_regions(Id kernel, std::span<const ParallelRegionEvent>& pending, Nanoseconds end);

  TimelineBuilder builder_;
  const Graph* graph_ = nullptr;
  Recording recording_;
  std::unique_ptr<ParallelRegionCollector> collector_;
  std::vector<Seen> seen_;  // by step
  Nanoseconds run_start_ = 0;
  std::vector<Mark> marks_;
  std::vector<Timeline::Signature> signatures_;
  std::vector<int64_t> shapes_;
};

}  // namespace onnxscope
