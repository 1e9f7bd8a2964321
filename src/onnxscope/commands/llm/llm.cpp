#include "onnxscope/commands/llm.h"

#include <algorithm>
#include <utility>

#include "onnxscope/advice/decoder_findings.h"
#include "onnxscope/advice/findings.h"
#include "onnxscope/base/os/memory.h"
#include "onnxscope/base/units.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/llm/planning.h"
#include "onnxscope/commands/llm/rows.h"
#include "onnxscope/commands/model_report.h"
#include "onnxscope/engines/choice.h"
#include "onnxscope/engines/onnxruntime/generation/genai_config.h"
#include "onnxscope/machine/load.h"
#include "onnxscope/machine/machine.h"
#include "onnxscope/machine/measurement.h"
#include "onnxscope/machine/roofline.h"
#include "onnxscope/machine/step_bound.h"
#include "onnxscope/measure/disturbance.h"
#include "onnxscope/measure/tracing.h"
#include "onnxscope/measure/workload.h"

namespace onnxscope {
namespace {

void add_once(std::vector<Warning>& warnings, Warning warning) {
  if (std::ranges::count(warnings, warning.message, &Warning::message) == 0) warnings.push_back(std::move(warning));
}

// The whole command, at one batch and one number of threads.
class LlmStudy {
 public:
  LlmStudy(const std::shared_ptr<const Graph>& graph, const Path& path, const Decoder& decoder,
           const LlmOptions& options, const OperatorTable& operators)
      : graph_(graph), path_(path), decoder_(decoder), options_(options), operators_(operators) {}

  Report run(std::optional<int64_t> trained_length) && {
    announce("Analysing");
    plan_ = plan_generation(graph_, decoder_, options_, trained_length, operators_, report_);
    stages_ = stages_of(graph_, decoder_, plan_, operators_);
    const Analysis& step = stages_[1].analysis;
    report_.model = model_section(step, path_);
    report_.decoder = decoder_section(decoder_, plan_, step);
    report_.decoder->estimated = options_.estimate;
    for (const GenerationStage& stage : stages_) {
      parts_.push_back(find_step_parts(stage.analysis, decoder_));
      for (const Warning& warning : stage.analysis.warnings) add_once(report_.warnings, warning);
    }
    profiles_.resize(stages_.size());
    if (!options_.estimate) measure();
    add_rows();
    judge();
    add_findings();
    return std::move(report_);
  }

 private:
  void announce(std::string_view step) const {
    if (options_.progress) options_.progress(step);
  }

  void measure() {
    require_weights(graph_->model(), path_);
    announce("Opening a session");
    const auto names = options_.engine.empty() ? std::span<const std::string>() : std::span(&options_.engine, 1);
    const auto engine =
        choose_engines(names, {options_.onnxruntime, options_.default_python, options_.timeout_s}).front();
    const std::unique_ptr<Session> session = engine->open(graph_, {.threads = options_.threads,
                                                                   .timeout_s = options_.timeout_s,
                                                                   .operators = &operators_,
                                                                   .kernels = options_.kernels,
                                                                   .onnxruntime = options_.onnxruntime});
    const GenerationFootprint footprint =
        measure_stages(stages_, *session, decoder_, plan_, [&](std::string_view step) { announce(step); });
    report_.decoder->process_peak_bytes = footprint.process_peak_bytes;
    report_.decoder->peak_resident_bytes = footprint.peak_resident_bytes;
    const std::optional<std::string> load = sign_of_load(footprint.contention, options_.threads);
    for (size_t i = 0; i < stages_.size(); ++i) {
      profiles_[i] = cost_report(stages_[i].analysis, path_);
      add_traced_runs(profiles_[i], *session, *stages_[i].traced, stages_[i].analysis);
      profiles_[i].latency->disturbed = load.has_value();
      for (const Warning& warning : stages_[i].traced->attribution.warnings) add_once(report_.warnings, warning);
    }
    report_.engine = profiles_.back().engine;
    if (!load) return;
    report_.warnings.push_back(
        {std::string(kDisturbedMeasurement),
         fmt::format("the measurement was disturbed: {}. The rates are probably too low. Measure "
                     "again on a quiet machine, or with fewer --threads",
                     *load)});
  }

  void add_rows() {
    for (size_t i = 0; i < stages_.size(); ++i) {
      Report::Generation& row =
          report_.generation.emplace_back(generation_row(stages_[i], decoder_, plan_, report_.decoder->param_bytes));
      if (options_.threads > 0) row.threads = options_.threads;
      if (options_.estimate) continue;
      row.threads = report_.engine->threads;
      scale_to_step(profiles_[i], stages_[i].traced_step_us, *row.median_us);
      add_step_kernels(row, profiles_[i], parts_[i]);
    }
  }

  std::vector<Warning> bound_rows() {
    Roofs roofs(*report_.machine, report_.generation.front().threads);
    const bool has_run_elsewhere =
        report_.engine && (report_.engine->device == DeviceKind::kGpu) != (report_.machine->device == DeviceKind::kGpu);
    for (size_t i = 0; i < stages_.size(); ++i) {
      Report::Generation& row = report_.generation[i];
      count_step(row, stages_[i].analysis, decoder_, stages_[i].sizes, parts_[i]);
      if (has_run_elsewhere) continue;
      bound_step(row, stages_[i].analysis, parts_[i], roofs);
      if (row.limit_us && row.median_us) row.limit_fraction = *row.limit_us / *row.median_us;
      if (const Report::Count memory = report_.machine->memory_bytes)
        row.memory_share = static_cast<double>(row.memory_bytes) / static_cast<double>(*memory);
    }
    if (!has_run_elsewhere) return roofs.warnings();
    return {{"other-device",
             "the limits are unknown, since the model ran on another kind of device than the machine "
             "is: describe that one with --machine"}};
  }

  bool passes_a_limit() const {
    return std::ranges::any_of(report_.generation,
                               [](const Report::Generation& row) { return row.limit_fraction > 1; });
  }

  void judge() {
    announce("Comparing with the machine's limits");
    report_.machine = options_.machine ? *options_.machine : this_machine();
    if (!options_.machine) report_.machine->memory_bytes = installed_memory();
    std::vector<Warning> warnings = bound_rows();
    if (passes_a_limit() && !options_.machine) {
      report_.machine = improve_machine(*report_.machine);
      warnings = bound_rows();
    }
    apply_roofline(report_);  // which has no kernel to judge, but warns of a doubtful machine
    report_.warnings.insert(report_.warnings.end(), warnings.begin(), warnings.end());
    if (passes_a_limit()) {
      report_.warnings.push_back({"above-roof",
                                  "a step ran faster than the machine's limits allow: the engine skips work, or the "
                                  "machine was slower when measured (`onnxscope machine` measures it again)"});
    }
    const auto largest = std::ranges::max_element(report_.generation, {}, &Report::Generation::memory_bytes);
    if (largest->memory_share <= 1) return;
    report_.warnings.push_back(
        {"does-not-fit",
         fmt::format("at a context of {} and a batch of {}, the model needs at least {}, and the machine has {}",
                     digits_text(largest->context), largest->batch, bytes_text(largest->memory_bytes),
                     bytes_text(*report_.machine->memory_bytes))});
  }

  void add_findings() {
    const auto is_copied = [](const Decoder::Cache& cache) { return cache.has_positions() && !cache.is_shareable; };
    const bool copies_cache =
        options_.estimate ? std::ranges::any_of(decoder_.caches, is_copied) : stages_.back().copied_cache;
    FindingSearch in_prompt(profiles_.front()), in_step(profiles_.back());
    find_decoder_faults(decoder_,
                        {stages_.front().analysis, parts_.front(), report_.generation.front(), in_prompt, false},
                        {stages_.back().analysis, parts_.back(), report_.generation.back(), in_step, copies_cache});
    // What every token pays comes before what the first one does.
    for (Report* profile : {&profiles_.back(), &profiles_.front()}) {
      rank_findings(*profile);
      for (Report::Finding& finding : profile->findings) {
        finding.kernels.clear();  // positions in a list that this report lacks
        report_.findings.push_back(std::move(finding));
      }
    }
  }

  const std::shared_ptr<const Graph>& graph_;
  const Path& path_;
  const Decoder& decoder_;
  const LlmOptions& options_;
  const OperatorTable& operators_;
  Report report_{.command = "llm"};
  GenerationPlan plan_;
  std::vector<GenerationStage> stages_;
  std::vector<StepParts> parts_;  // of each stage
  std::vector<Report> profiles_;  // of each stage's traced steps
};

// The report of the largest value, with the rows of all. The sweep's points are the rates at the first context.
Report sweep_generation(LlmOptions options, const Decoder& decoder, FunctionRef<Report(const LlmOptions&)> study) {
  const SweepPlan plan = std::exchange(options.sweep, {});
  const bool of_threads = plan.parameter == SweepPlan::kThreads;
  require(of_threads || plan.parameter == "batch" || plan.parameter == decoder.batch_name,
          "a decoder's sweep is of batch or threads, not '{}': --context takes several lengths", plan.parameter);
  require(of_threads ? options.threads == 0 : !options.batch, "{} is both given and swept: leave one out",
          plan.parameter);
  Report report;
  Report::Sweep sweep{.parameter = plan.parameter};
  for (const int64_t value : values_to_sweep(plan)) {
    of_threads ? void(options.threads = static_cast<int>(std::min<int64_t>(value, INT32_MAX)))
               : void(options.batch = value);
    Report earlier = std::exchange(report, study(options));
    if (const Report::Generation& row = report.generation[1]; row.median_us) {
      const double first = sweep.points.empty() ? *row.tokens_per_s : sweep.points.front().throughput;
      sweep.points.push_back({value, *row.median_us, *row.p90_us, *row.tokens_per_s, *row.tokens_per_s / first});
    }
    report.generation.insert(report.generation.begin(), earlier.generation.begin(), earlier.generation.end());
    for (Warning& warning : earlier.warnings) {
      if (std::ranges::count(report.warnings, warning.kind, &Warning::kind) == 0)
        report.warnings.push_back(std::move(warning));
    }
  }
  if (!sweep.points.empty()) report.sweep = std::move(sweep);
  return report;
}

}  // namespace

Report llm(const std::shared_ptr<const Graph>& graph, const Path& path, const LlmOptions& options,
           const OperatorTable& operators) {
  require(options.engine != "any", "llm runs one engine: onnxruntime or builtin");
  require(options.threads >= 0, "the number of threads cannot be {}", options.threads);
  GenaiConfig config = path.empty() ? GenaiConfig() : read_genai_config(path.parent_path());
  if (Path(config.filename).filename() != path.filename()) config = {.warning = config.warning};  // it is another's
  config.hints.dims = options.inputs.dims;
  const Decoder decoder = find_decoder(*graph, config.hints, operators);
  const auto study = [&](const LlmOptions& settled) {
    return LlmStudy(graph, path, decoder, settled, operators).run(config.context_length);
  };
  Report report = options.sweep.parameter.empty() ? study(options) : sweep_generation(options, decoder, study);
  if (config.warning) report.warnings.push_back(*config.warning);
  return report;
}

}  // namespace onnxscope
