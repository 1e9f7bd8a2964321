#include "onnxscope/runtime/recorder.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "onnxscope/base/os/usage.h"
#include "onnxscope/runtime/program.h"

namespace onnxscope {
namespace {

constexpr int64_t kRegionsPerRun = 1 << 16;

bool is_tensor(const Datum* datum) { return datum != nullptr && datum->kind == Datum::Kind::kTensor; }

void append_shapes(std::span<const Datum* const> data, std::vector<int64_t>& shapes) {
  for (const Datum* datum : data) {
    if (!is_tensor(datum)) continue;
    shapes.push_back(datum->tensor.rank());
    for (const int64_t dim : datum->tensor.shape()) shapes.push_back(dim);
  }
}

std::vector<Timeline::Operand> operands_of(std::span<const Datum* const> data) {
  std::vector<Timeline::Operand> operands;
  for (const Datum* datum : data) {
    if (!is_tensor(datum)) continue;
    std::string type(onnx_name_of(datum->tensor.type()));
    for (char& letter : type) letter = static_cast<char>(std::tolower(letter));
    operands.push_back({std::move(type), datum->tensor.shape()});
  }
  return operands;
}

std::optional<double> share_of(int64_t part, int64_t whole) {
  return whole > 0 ? std::optional(static_cast<double>(part) / static_cast<double>(whole)) : std::nullopt;
}

}  // namespace

void KernelRegions::add(const ParallelRegionEvent& event) {
  usage = regions++ == 0 ? event.usage : usage + event.usage;
  admitted_threads = std::max(admitted_threads, event.admitted_threads);
  observed_threads = std::max(observed_threads, event.observed_threads());
  wall_time_ns += event.wall_time_ns;
  offered_time_ns += event.wall_time_ns * event.admitted_threads;
  int64_t longest = 0;
  for (const WorkerShare& share : event.workers) {
    busy_time_ns += share.busy_time_ns;
    longest = std::max(longest, share.busy_time_ns);
  }
  level_time_ns += longest * event.admitted_threads;
}

std::optional<double> KernelRegions::cpu_utilization() const {
  return usage.cpu_time_ns > 0 ? share_of(usage.cpu_time_ns, offered_time_ns) : std::nullopt;
}

std::optional<double> KernelRegions::imbalance() const { return share_of(level_time_ns - busy_time_ns, level_time_ns); }

RunRecorder::RunRecorder(int threads, Detail detail) : builder_(threads) {
  if (detail == Detail::kKernels) return;
  collector_ = std::make_unique<ParallelRegionCollector>(kRegionsPerRun, detail == Detail::kCounters);
  if (detail == Detail::kRegions) collector_->keep_to_wall_times();
}

Timeline::Id RunRecorder::kernel_of(const Step& step) {
  if (step.id >= std::ssize(seen_)) seen_.resize(step.id + 1);
  Id& kernel = seen_[step.id].kernel;
  if (kernel != Timeline::kNone) return kernel;
  const Node& node = *step.node;
  kernel = builder_.add_kernel({.name = label_of(*graph_, graph_->node(node.id)),
                                .op_type = std::string(node.op_type),
                                .provider = "builtin",
                                .index = step.id,
                                .nodes = {step.sources.begin(), step.sources.end()},
                                .conversion = step.sources.empty() ? Conversion::kReorder : Conversion::kNone});
  recording_.kernels.emplace_back();
  return kernel;
}

void RunRecorder::begin_run(const Graph& graph) {
  graph_ = &graph;
  marks_.clear();
  signatures_.clear();
  run_start_ = now_ns();
}

void RunRecorder::begin_step(const Step& step) {
  marks_.push_back({0, kernel_of(step), true, Timeline::kNone});
  marks_.back().time = now_ns();
}

void RunRecorder::end_step(const Step& step, std::span<const Datum* const> inputs, std::span<Datum* const> outputs,
                           std::optional<int64_t> executed_macs) {
  const Nanoseconds time = now_ns();
  Seen& seen = seen_[step.id];
  marks_.push_back({time, seen.kernel, false, Timeline::kNone});
  recording_.kernels[seen.kernel].executed_macs = executed_macs;
  shapes_.clear();
  append_shapes(inputs, shapes_);
  append_shapes(outputs, shapes_);
  if (seen.shapes == shapes_) return;
  seen.shapes = shapes_;
  marks_.back().signature = static_cast<Id>(signatures_.size());
  signatures_.push_back({operands_of(inputs), operands_of(outputs)});
}

// Takes the regions that began before `end`.
Timeline::PoolUse RunRecorder::add_regions(Id kernel, std::span<const ParallelRegionEvent>& pending, Nanoseconds end) {
  Timeline::PoolUse use;
  for (; !pending.empty() && pending.front().start_ns <= end; pending = pending.subspan(1)) {
    const ParallelRegionEvent& event = pending.front();
    if (event.parent_region_id) continue;
    recording_.kernels[kernel].regions.add(event);
    for (const WorkerShare& share : event.workers) {
      const Nanoseconds start = event.start_ns + share.start_delay_ns;
      builder_.add_worker_span(share.worker, event.label, start, start + share.busy_time_ns);
      if (share.worker == 0 && event.admitted_threads > 1)
        use.wait += event.wall_time_ns - share.start_delay_ns - share.busy_time_ns;
    }
    use.loops += event.admitted_threads > 1 ? 1 : 0;
    use.workers = std::max(use.workers, event.observed_threads() - 1);
  }
  return use;
}

void RunRecorder::end_run() {
  const Nanoseconds end = now_ns();
  ParallelRegionReport report;
  if (collector_) {
    report = collector_->report();
    collector_->clear();
    recording_.dropped_regions += report.dropped_events;
  }
  std::span<const ParallelRegionEvent> pending = report.events;
  builder_.begin_run(run_start_);
  for (const Mark& mark : marks_) {
    if (mark.begins) {
      while (!pending.empty() && pending.front().start_ns < mark.time) pending = pending.subspan(1);  // of planning
      builder_.begin_kernel(mark.kernel, mark.time);
      continue;
    }
    if (mark.signature != Timeline::kNone) builder_.set_signature(mark.kernel, std::move(signatures_[mark.signature]));
    builder_.end_kernel(mark.time, add_regions(mark.kernel, pending, mark.time));
  }
  builder_.end_run(end);
}

Recording RunRecorder::finish() && {
  recording_.timeline = std::move(builder_).finish();
  return std::move(recording_);
}

}  // namespace onnxscope
