#include "onnxscope/commands/profile.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "onnxscope/advice/findings.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/os/processor.h"
#include "onnxscope/base/os/usage.h"
#include "onnxscope/base/statistics.h"
#include "onnxscope/base/units.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/engine.h"
#include "onnxscope/commands/inspect.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/stored_tensors.h"
#include "onnxscope/format/tensor_data.h"
#include "onnxscope/machine/machine.h"
#include "onnxscope/machine/roofline.h"
#include "onnxscope/measure/run_counters.h"
#include "onnxscope/measure/timing.h"
#include "onnxscope/trace/perfetto.h"
#include "onnxscope/trace/statistics.h"

namespace onnxscope {
namespace {

// How many runs to make where the user does not say: as many as fit the time, within the bounds.
struct RunBudget {
  double microseconds;
  int64_t least, most;

  int64_t runs_of(double run_us) const {
    return std::clamp<int64_t>(std::llround(microseconds / std::max(run_us, 1.0)), least, most);
  }
};

constexpr RunBudget kWarmupBudget{0.2e6, 0, 10};  // after the first run
constexpr RunBudget kLatencyBudget{1.5e6, 3, 1000};
constexpr RunBudget kProfilingBudget{1e6, 3, 100};
constexpr int64_t kMostRuns = 10'000'000;
constexpr int64_t kProfiledExecutions = 300'000;  // onnxruntime stops recording at a million events

void check_profile_options(const ProfileOptions& options) {
  const auto& [engine, level] = std::pair(options.engine, options.onnxruntime.opt_level);
  require(engine.empty() || engine == "onnxruntime" || engine == "builtin",
          "the engine is onnxruntime or builtin, not '{}'", engine);
  require(level.empty() || level == "disable" || level == "basic" || level == "extended" || level == "all",
          "the optimisation level is disable, basic, extended or all, not '{}'", level);
  require(engine != "builtin" || options.onnxruntime == OnnxruntimeOptions{},
          "the built-in engine takes none of onnxruntime's options, such as --provider, --opt-level or --save-trace");
  require(options.threads >= 0, "the number of threads cannot be {}", options.threads);
  require(options.runs.value_or(1) >= 1 && options.runs <= kMostRuns, "the number of runs must be from 1 to {}",
          kMostRuns);
  require(options.warmup.value_or(0) >= 0 && options.warmup <= kMostRuns,
          "the number of warm-up runs must be from 0 to {}", kMostRuns);
}

void require_weights(const ModelProto& model, const Path& path) {
  for (const TensorProto* tensor : stored_tensors(model)) {
    if (is_loaded(*tensor)) continue;
    if (!path.empty()) load_model(path, {.no_copy = true});  // which throws, naming the file that is missing
    check_payload_size(*tensor);
  }
}

std::unique_ptr<Engine> choose_engine(const Workload& workload, const Path& path, const ProfileOptions& options) {
  if (options.engine != "builtin") {
    const bool required = !options.engine.empty() || options.onnxruntime != OnnxruntimeOptions{};
    if (auto engine = onnxruntime_engine(workload, path, options, required)) return engine;
  }
  return builtin_engine(workload, options);
}

struct PlainRuns {
  double startup_us = 0;
  std::vector<double> warmup_us, samples_us;
  std::optional<Usage> usage;
};

void announce(const ProfileOptions& options, std::string_view step) {
  if (options.progress) options.progress(step);
}

void append_runs(std::vector<double>& times, Engine& engine, int64_t runs) {
  if (runs <= 0) return;
  const std::vector<double> more = engine.run(runs);
  times.insert(times.end(), more.begin(), more.end());
}

PlainRuns run_plainly(Engine& engine, const ProfileOptions& options) {
  announce(options, "Opening a session");
  PlainRuns runs{engine.open_session()};
  announce(options, "Warming up");
  append_runs(runs.warmup_us, engine, options.warmup.value_or(1));
  if (!options.warmup) append_runs(runs.warmup_us, engine, kWarmupBudget.runs_of(runs.warmup_us.front()));

  std::optional<ProcessMeter> meter;
  if (options.counters) meter.emplace(engine.process());
  if (runs.warmup_us.empty()) append_runs(runs.samples_us, engine, 1);
  const int64_t count =
      options.runs.value_or(kLatencyBudget.runs_of((runs.warmup_us.empty() ? runs.samples_us : runs.warmup_us).back()));
  announce(options, fmt::format("Timing {}", counted(count, "run")));
  append_runs(runs.samples_us, engine, count - std::ssize(runs.samples_us));
  if (meter) runs.usage = meter->read();
  return runs;
}

int64_t runs_to_profile(const Report& report, const PlainRuns& plain, const ProfileOptions& options) {
  constexpr int64_t kUnknownIterations = 100;
  int64_t executions = 1;
  for (const Report::Node& node : report.nodes)
    executions += std::min(node.executions.value_or(kUnknownIterations), kProfiledExecutions);
  const int64_t wanted = options.runs.value_or(kProfilingBudget.runs_of(median(plain.samples_us)));
  return std::clamp<int64_t>(kProfiledExecutions / executions, 1, wanted);
}

// The profiler slows a run down, so the latency is that of the runs without it.
void take_plain_latency(Report::Latency& latency, const PlainRuns& plain) {
  const Summary summary = summarize(plain.samples_us);
  latency.runs = std::ssize(plain.samples_us);
  latency.warmup_runs = std::ssize(plain.warmup_us);
  latency.median_us = summary.median;
  latency.p90_us = summary.p90;
  latency.min_us = summary.min;
  latency.max_us = summary.max;
  latency.spread = summary.spread;
  latency.first_run_us = (plain.warmup_us.empty() ? plain.samples_us : plain.warmup_us).front();
  latency.samples_us = plain.samples_us;
  latency.startup = {{"session_initialization", plain.startup_us}};
}

void add_kernel_details(Report& report, const ProfiledRuns& profiled, const TimelineStatistics& statistics,
                        bool counters) {
  for (size_t i = 0; i < report.kernels.size(); ++i) {
    Report::Kernel& kernel = report.kernels[i];
    if (!profiled.starts_cold) kernel.first_run_us.reset();
    if (profiled.recording.kernels.empty()) continue;
    const Recording::Kernel& recorded = profiled.recording.kernels[statistics.kernels[i].kernel];
    if (recorded.executed_macs)
      kernel.executed_macs = std::llround(static_cast<double>(*recorded.executed_macs) * kernel.calls);
    if (counters && recorded.regions.regions > 0)
      kernel.counters = kernel_counters(recorded.regions, std::ssize(statistics.runs));
  }
  if (profiled.recording.dropped_regions == 0) return;
  report.warnings.push_back(
      {"dropped-regions", fmt::format("the threads' statistics leave out {}",
                                      counted(profiled.recording.dropped_regions, "parallel region"))});
}

ProfileOptions at_sweep_point(ProfileOptions options, int64_t value) {
  const std::string parameter = std::exchange(options.sweep, {}).parameter;
  if (parameter == SweepPlan::kThreads) {
    options.threads = static_cast<int>(std::min<int64_t>(value, INT32_MAX));
  } else {
    options.inputs.dims[parameter] = value;
  }
  return options;
}

}  // namespace

Report profile(const std::shared_ptr<const Graph>& graph, const Path& path, const ProfileOptions& options,
               const OperatorTable& operators) {
  if (!options.sweep.parameter.empty()) {
    return sweep(options.sweep,
                 [&](int64_t value) { return profile(graph, path, at_sweep_point(options, value), operators); });
  }
  check_profile_options(options);
  require_weights(graph->model(), path);
  announce(options, "Analysing");
  const Workload workload = prepare_workload(graph, options.inputs, operators);
  Report report = cost_report(workload.analysis, path);
  report.command = "profile";

  const std::unique_ptr<Engine> engine = choose_engine(workload, path, options);
  const PlainRuns plain = run_plainly(*engine, options);
  announce(options, "Profiling");
  const ProfiledRuns profiled = engine->run_profiled(runs_to_profile(report, plain, options));
  report.engine = engine->description();
  report.engine->host = processor_name();

  const Timeline& timeline = profiled.recording.timeline;
  const TimelineStatistics statistics = compute_statistics(timeline, {.warmup = profiled.warmup_runs});
  add_timing(report, timeline, statistics, &workload.analysis, &profiled.attribution);
  take_plain_latency(*report.latency, plain);
  add_kernel_details(report, profiled, statistics, options.counters);
  if (plain.usage) {
    const double wall_us = std::accumulate(plain.samples_us.begin(), plain.samples_us.end(), 0.0);
    report.counters = process_counters(*plain.usage, report.latency->runs, wall_us, report.engine->threads.value_or(1));
  }
  announce(options, "Comparing with the machine's limits");
  report.machine = options.machine ? *options.machine : this_machine();
  apply_roofline(report);
  mark_duplicate_weights(report, workload.analysis);
  add_findings(report, &workload.analysis);
  if (!options.perfetto.empty()) write_file(options.perfetto, to_perfetto(timeline));
  return report;
}

}  // namespace onnxscope
