#include "onnxscope/commands/profile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "onnxscope/advice/findings.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/os/memory.h"
#include "onnxscope/base/os/usage.h"
#include "onnxscope/base/statistics.h"
#include "onnxscope/base/units.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/inspect.h"
#include "onnxscope/commands/outputs.h"
#include "onnxscope/engines/choice.h"
#include "onnxscope/machine/roofline.h"
#include "onnxscope/measure/disturbance.h"
#include "onnxscope/measure/observations.h"
#include "onnxscope/measure/run_budget.h"
#include "onnxscope/measure/run_counters.h"
#include "onnxscope/measure/tracing.h"
#include "onnxscope/trace/perfetto.h"

namespace onnxscope {
namespace {

constexpr RunBudget kWarmupBudget{0.2e6, 0, 10};  // after the first run
constexpr RunBudget kLatencyBudget{1.5e6, 3, 1000};
constexpr RunBudget kProfilingBudget{1e6, 3, 100};
constexpr int64_t kMostRuns = 10'000'000;

void check_profile_options(const ProfileOptions& options) {
  require(options.engine != "any", "profile runs one engine, and compare several");
  require(options.threads >= 0, "the number of threads cannot be {}", options.threads);
  require(options.runs.value_or(1) >= 1 && options.runs <= kMostRuns, "the number of runs must be from 1 to {}",
          kMostRuns);
  require(options.warmup.value_or(0) >= 0 && options.warmup <= kMostRuns,
          "the number of warm-up runs must be from 0 to {}", kMostRuns);
}

struct PlainRuns {
  double startup_us = 0;
  std::vector<double> warmup_us, samples_us;
  std::optional<Usage> usage;
  Contention contention;
  Report::Count process_peak_bytes, peak_resident_bytes;
};

void announce(const ProfileOptions& options, std::string_view step) {
  if (options.progress) options.progress(step);
}

void append_runs(std::vector<double>& times, Session& session, const NamedValues& inputs, int64_t runs) {
  if (runs <= 0) return;
  const std::vector<double> more = session.time(inputs, runs);
  times.insert(times.end(), more.begin(), more.end());
}

PlainRuns run_plainly(Session& session, const NamedValues& inputs, const ProfileOptions& options) {
  PlainRuns runs{session.startup_us()};
  announce(options, "Warming up");
  append_runs(runs.warmup_us, session, inputs, options.warmup.value_or(1));
  if (!options.warmup) append_runs(runs.warmup_us, session, inputs, kWarmupBudget.runs_of(runs.warmup_us.front()));

  std::optional<ProcessMeter> meter;
  if (options.counters) meter.emplace(session.process());
  const ContentionMeter contention(session.process());
  if (runs.warmup_us.empty()) append_runs(runs.samples_us, session, inputs, 1);
  const int64_t count =
      options.runs.value_or(kLatencyBudget.runs_of((runs.warmup_us.empty() ? runs.samples_us : runs.warmup_us).back()));
  announce(options, fmt::format("Timing {}", counted(count, "run")));
  append_runs(runs.samples_us, session, inputs, count - std::ssize(runs.samples_us));
  runs.contention = contention.read();
  if (meter) runs.usage = meter->read();
  if (const std::optional<ResidentMemory> memory = resident_memory(session.process()))
    runs.process_peak_bytes = memory->peak;
  runs.peak_resident_bytes = session.peak_resident_bytes();
  return runs;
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
  latency.process_peak_bytes = plain.process_peak_bytes;
  latency.peak_resident_bytes = plain.peak_resident_bytes;
}

Report::Counters counters_of(const PlainRuns& plain, int64_t threads, std::string_view spinning_note) {
  const double wall_us = std::accumulate(plain.samples_us.begin(), plain.samples_us.end(), 0.0);
  Report::Counters counters = process_counters(*plain.usage, std::ssize(plain.samples_us), wall_us, threads);
  if (threads > 1 && !spinning_note.empty())
    counters.note = fmt::format("{}{}{}", spinning_note, counters.note.empty() ? "" : "; ", counters.note);
  return counters;
}

void take_output_shapes(Report::Model& model, const Graph& graph, const OutputShapes& seen) {
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    const auto found = seen.find(graph.main().outputs[i]);
    if (found != seen.end()) model.outputs[i].shape.emplace(found->second.begin(), found->second.end());
  }
}

Invocation invocation_of(const Path& path, const ProfileOptions& options) {
  const OnnxruntimeOptions& own = options.onnxruntime;
  Invocation invocation{path.native(),
                        {{"--data", options.data ? options.data->origin.native() : ""},
                         {"--engine", options.engine},
                         {"--threads", options.threads > 0 ? std::to_string(options.threads) : ""},
                         {"--python", own.python.native()},
                         {"--provider", own.provider},
                         {"--opt-level", own.opt_level}}};
  const auto add = [&](const char* flag, const std::string& name, const auto& value) {
    invocation.options.push_back({flag, fmt::format("{}={}", name, value)});
  };
  for (const auto& [name, size] : options.inputs.dims) add("--dim", name, size);
  for (const auto& [name, shape] : options.inputs.shapes)
    add("--shape", name, fmt::format("[{}]", fmt::join(shape, ",")));
  for (const auto& [name, value] : options.inputs.values) {
    const bool is_number = value.size() == 1 && (is_floating(value.type()) || is_integer(value.type()));
    add("--value", name, is_number ? fmt::to_string(value.double_at(0)) : "@FILE.npy");
  }
  for (const auto& [key, value] : own.provider_options) add("--provider-option", key, value);
  for (const auto& [key, value] : own.session_options) add("--session-option", key, value);
  for (const auto& [key, value] : options.engine_options) add("--engine-option", key, value);
  for (const Path& library : own.custom_op_libraries)
    invocation.options.push_back({"--custom-op-library", library.native()});
  return invocation;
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
  check_outputs(std::array{options.perfetto, options.onnxruntime.save_trace, options.onnxruntime.save_optimized},
                {&path, 1});
  require_weights(graph->model(), path);
  announce(options, "Analysing");
  std::vector<Warning> of_data;
  const InputOptions inputs =
      options.data ? with_sample(options.inputs, *options.data, *graph, of_data) : options.inputs;
  Workload workload = prepare_workload(graph, inputs, operators);

  announce(options, "Opening a session");
  const auto names = options.engine.empty() ? std::span<const std::string>() : std::span(&options.engine, 1);
  const auto engine =
      choose_engines(names, {options.onnxruntime, options.default_python, options.timeout_s, options.engine_options})
          .front();
  std::unique_ptr<Session> session = engine->open(graph, {.threads = options.threads,
                                                          .timeout_s = options.timeout_s,
                                                          .override_initializers = workload.overrides_initializers(),
                                                          .operators = &operators,
                                                          .kernels = options.kernels,
                                                          .onnxruntime = options.onnxruntime});
  const PlainRuns plain = run_plainly(*session, workload.inputs, options);
  const OutputShapes outputs = open_output_shapes(*session, workload);
  announce(options, "Profiling");
  const ContentionMeter while_profiling(session->process());
  const TracedRuns traced =
      trace_runs(*session, workload,
                 {.runs = options.runs.value_or(kProfilingBudget.runs_of(median(plain.samples_us))),
                  .warm_up = options.warmup != 0,
                  .counters = options.counters});
  const std::array contention{plain.contention, while_profiling.read()};
  if (depends_on_data(workload.analysis)) {
    Observations seen = observations_in(traced.recording.timeline, traced.attribution, *graph);
    seen.shapes.insert(seen.shapes.end(), outputs.begin(), outputs.end());
    workload.analysis = as_observed(std::move(workload.analysis), seen, operators);
  }

  Report report = cost_report(workload.analysis, path);
  report.command = "profile";
  report.warnings.insert(report.warnings.end(), of_data.begin(), of_data.end());
  take_output_shapes(*report.model, *graph, outputs);
  add_traced_runs(report, *session, traced, workload.analysis, options.counters);
  take_plain_latency(*report.latency, plain);
  judge_disturbance(report, contention, options.threads);
  if (plain.usage) report.counters = counters_of(plain, report.engine->threads.value_or(1), session->spinning_note());
  session.reset();  // so that none of its threads is left to disturb the measuring of the machine
  announce(options, "Comparing with the machine's limits");
  report.machine = options.machine ? *options.machine : this_machine_for(report);
  apply_roofline(report);
  mark_duplicate_weights(report, workload.analysis);
  add_findings(report, engine->habits(), &workload.analysis, invocation_of(path, options));
  if (!options.perfetto.empty()) write_file(options.perfetto, to_perfetto(traced.recording.timeline));
  return report;
}

}  // namespace onnxscope
