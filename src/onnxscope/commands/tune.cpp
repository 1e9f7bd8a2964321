#include "onnxscope/commands/tune.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "onnxscope/advice/tuning/catalogue.h"
#include "onnxscope/advice/tuning/search.h"
#include "onnxscope/base/deadline.h"
#include "onnxscope/base/os/file_stamp.h"
#include "onnxscope/base/os/output_path.h"
#include "onnxscope/base/os/processor.h"
#include "onnxscope/base/os/staged_file.h"
#include "onnxscope/base/os/usage.h"
#include "onnxscope/base/units.h"
#include "onnxscope/commands/contest.h"
#include "onnxscope/commands/model_report.h"
#include "onnxscope/commands/outputs.h"
#include "onnxscope/commands/tuning/engine_bench.h"
#include "onnxscope/format/model_files.h"
#include "onnxscope/format/save.h"
#include "onnxscope/format/wire_writer.h"
#include "onnxscope/measure/disturbance.h"

namespace onnxscope {
namespace {

using Entry = EngineBench::Entry;

void check_tune_options(const Path& path, const TuneOptions& options) {
  require(options.budget_s > 0 && std::isfinite(options.budget_s), "the budget must be a positive number of seconds");
  require(std::ranges::all_of(options.threads, [](int threads) { return threads >= 0; }),
          "the number of threads cannot be negative");
  require(!options.tolerance || (*options.tolerance >= 0 && std::isfinite(*options.tolerance)),
          "a tolerance cannot be negative");
  require(!options.tolerance || !options.data.empty(),
          "--tolerance needs --data: made-up inputs say little of a quantised model's error");
  require(options.metric || options.tolerance < 1,
          "a tolerance of {} would accept any result: give a fraction such as 0.05, or 5%",
          percent_text(options.tolerance.value_or(0)));
  require(!options.metric || options.tolerance, "a metric needs a tolerance to be held to");
  require(options.onnxruntime.save_trace.empty() && options.onnxruntime.save_optimized.empty(),
          "several candidates cannot share one trace or optimised model: save those with profile");
  if (options.save.empty()) return;
  require(!is_stream(options.save) && model_format_of(options.save) == ModelFormat::kBinary,
          "{}: engines must be able to open the tuned model, so it must be a binary file", options.save.native());
  check_outputs({&options.save, 1}, {&path, 1});
  check_save_path(options.save, {});
}

// Whether `work` ran to its end, rather than into Ctrl-C or a deadline.
bool is_completed(FunctionRef<void()> work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInterrupted) throw;
    return false;
  }
}

std::vector<std::string> removed_inputs(const Graph& original, const Graph& tuned) {
  std::set<std::string_view> kept;
  for (const ValueInfoProto& input : tuned.main().proto->input) kept.insert(input.name);
  std::vector<std::string> removed;
  for (const ValueInfoProto& input : original.main().proto->input) {
    if (!kept.contains(input.name)) removed.emplace_back(input.name);
  }
  return removed;
}

class Tuner {
 public:
  Tuner(const ComparedModel& model, const TuneOptions& options)
      : model_(model),
        options_(options),
        wishes_{options.onnxruntime, options.default_python, options.timeout_s, options.engine_options},
        engines_(choose_engines(options.engines, wishes_)),
        bench_(model, engines_.front(), wishes_, options) {}

  Report run() && {
    const Entry& leader = search();
    for (const Entry& entry : bench_.entries()) {
      if (&entry == &leader) tuning_.best = std::ssize(report_.candidates);
      report_.candidates.push_back(entry.row);
    }
    report_.comparison = bench_.rounds();
    if (tuning_.best > 0 && tuning_.end != SearchEnd::kInterrupted && !is_completed([&] { confirm(leader); }))
      tuning_.end = SearchEnd::kInterrupted;

    const InterruptsHeld held;
    const Entry& best = bench_.entries()[tuning_.best];
    describe_setting();
    describe_best(best);
    save(best);
    tuning_.budget_us = options_.budget_s * 1e6;
    tuning_.elapsed_us = elapsed_s() * 1e6;
    report_.tuning = std::move(tuning_);
    return std::move(report_);
  }

 private:
  double elapsed_s() const { return static_cast<double>(now_ns() - start_ns_) / 1e9; }
  double run_s() { return *bench_.original().row.median_us / 1e6; }
  void warn(std::string kind, std::string message) {
    report_.warnings.push_back({std::move(kind), std::move(message)});
  }

  Leeway leeway() {
    Leeway leeway{.engines = engines_,
                  .settings = bench_.entries().front().settings,
                  .may_change_results = options_.tolerance.has_value(),
                  .can_calibrate = !bench_.judge().calibration().empty()};
    // A size that the data decides, or that the model has fixed already, is not the user's to give.
    for (const InputDimension& dimension : bench_.workload().analysis.inputs.dimensions) {
      if (options_.inputs.dims.contains(dimension.name)) leeway.dims[dimension.name] = dimension.value;
    }
    leeway.shapes = options_.inputs.shapes;
    if (!options_.threads.empty()) {
      leeway.thread_counts.assign(options_.threads.begin() + 1, options_.threads.end());
      std::erase(leeway.thread_counts, options_.threads.front());
    } else if (const int64_t usual = bench_.original().row.threads.value_or(1);
               usual > 1 && bench_.profile().engine->device != DeviceKind::kGpu) {
      if (usual >= 4) leeway.thread_counts.push_back(static_cast<int>(usual / 2));
      leeway.thread_counts.push_back(1);
    }
    if (leeway.may_change_results && !leeway.can_calibrate) {
      warn("one-sample",
           "with one sample, none is left to judge a calibration by: static quantisation is not tried, and "
           "no layer is kept in float");
    }
    if (leeway.settings.override_initializers) {
      warn("initializers-kept",
           "you gave a value for an initializer, so all that the model lists as inputs stay there, and nothing is "
           "quantised. Take the others out of the inputs yourself, if that is a finding");
    }
    return leeway;
  }

  // Opening two sessions and their profilers, and the fewest runs that give an interval.
  double least_confirming_s() {
    constexpr double kStartingPythonS = 0.5, kRuns = 14;
    return 4 * (kStartingPythonS + *bench_.original().row.first_result_us / 1e6) + kRuns * run_s();
  }

  const Entry& search() {
    constexpr double kForTurns = 0.12, kMostForTurnsS = 8, kMostForConfirming = 0.6;
    const double budget_s = options_.budget_s;
    const double reserve_s =
        std::min(least_confirming_s() + std::min(kForTurns * budget_s, kMostForTurnsS), kMostForConfirming * budget_s);
    Search search(bench_, engines_, remedies_for(bench_.profile(), bench_.workload().analysis, leeway()));
    const Deadline deadline(budget_s - reserve_s - elapsed_s());
    tuning_.end = is_completed([&] { search.run(); }) ? SearchEnd::kFinished
                  : deadline.has_passed()             ? SearchEnd::kBudget
                                                      : SearchEnd::kInterrupted;
    bench_.close_sessions();
    return static_cast<const Entry&>(search.leader());
  }

  // The best of many measurements is likely to be a lucky one. So the gain that is claimed comes from new sessions.
  void confirm(const Entry& leader) {
    constexpr double kMostTurnsS = 5, kLeastTurnsS = 0.2, kWithReopening = 1.9, kRunsOfProfiles = 12;
    const std::array models{model_, ComparedModel{leader.product->graph, options_.save, model_.operators}};
    const auto entrant_of = [](const Entry& entry, size_t model) {
      return Entrant{model, entry.recipe.engine, entry.settings.threads, entry.row.label, entry.settings.onnxruntime};
    };
    const std::array entrants{entrant_of(bench_.entries().front(), 0), entrant_of(leader, 1)};
    const double spare_s = options_.budget_s - elapsed_s() - least_confirming_s();
    const bool has_time_for_profiles = kRunsOfProfiles * run_s() < std::max(spare_s, 1.0) / 3;
    CompareOptions comparing{.inputs = options_.inputs,
                             .budget_s = std::clamp(spare_s / kWithReopening, kLeastTurnsS, kMostTurnsS),
                             .timeout_s = leader.settings.timeout_s,
                             .kernels = options_.kernels,
                             .progress = options_.progress};
    if (!options_.data.empty()) comparing.data = {options_.data.front()};
    Report fresh;
    fresh.comparison = Report::Comparison();
    run_contest(fresh, models, entrants, comparing, has_time_for_profiles ? Profiles::kWanted : Profiles::kSkipped);
    take_confirmation(fresh);
  }

  void take_confirmation(const Report& fresh) {
    const Report::Candidate &before = fresh.candidates[0], &after = fresh.candidates[1];
    Report::Candidate& row = report_.candidates[tuning_.best];
    if (before.median_us)
      std::tie(report_.candidates[0].median_us, report_.candidates[0].runs) = std::tie(before.median_us, before.runs);
    const auto figures = [](auto& of) {
      return std::tie(of.median_us, of.runs, of.speedup, of.speedup_low, of.speedup_high, of.verdict, of.failure,
                      of.kernels);
    };
    figures(row) = figures(after);
    report_.comparison->rounds += fresh.comparison->rounds;
    report_.comparison->disturbed_rounds += fresh.comparison->disturbed_rounds;
    for (const Warning& warning : fresh.warnings) {
      if (warning.kind == kDisturbedMeasurement) report_.warnings.push_back(warning);
    }
    tuning_.confirmed = row.verdict == ChangeVerdict::kBetter;
    if (tuning_.confirmed) return;
    row.outcome = row.failure.empty() ? TrialOutcome::kNoGain : TrialOutcome::kFailed;
    warn("not-confirmed",
         fmt::format("{} led the search, but was not faster beyond noise when measured afresh", row.label));
    tuning_.best = 0;
  }

  void describe_setting() {
    const Analysis& analysis = bench_.workload().analysis;
    report_.model = model_section(analysis, model_.path);
    report_.dimensions = dimension_rows(analysis);
    report_.comparison->host = processor_name();
    report_.comparison->samples = std::ssize(options_.data);
    report_.comparison->tolerance = options_.tolerance;
    for (const Report::Finding& finding : bench_.profile().findings) {
      if (finding.saving_us) report_.findings.push_back({finding.kind, finding.message, "", finding.saving_us});
    }
    std::vector<Warning> warnings = bench_.warnings();
    warnings.insert(warnings.end(), analysis.warnings.begin(), analysis.warnings.end());
    for (const Warning& warning : warnings) {
      if (std::ranges::count(report_.warnings, warning.kind, &Warning::kind) == 0) report_.warnings.push_back(warning);
    }
  }

  void describe_best(const Entry& best) {
    Report::Candidate& row = report_.candidates[tuning_.best];
    if (tuning_.best > 0) row.outcome = TrialOutcome::kBest;
    std::tie(tuning_.engine, tuning_.remedies, tuning_.speedup_low, tuning_.speedup_high, tuning_.relative_error) =
        std::tie(row.engine, row.remedies, row.speedup_low, row.speedup_high, row.relative_error);
    tuning_.speedup = row.speedup.value_or(1);
    tuning_.allowed_error = bench_.allowed_error();
    tuning_.judged_samples = bench_.judge().samples_that_judge(best.recipe);
    tuning_.calibration_samples = bench_.judge().samples_seen_by(best.recipe);
    tuning_.code = best.code;
    tuning_.removed_inputs = removed_inputs(*model_.graph, *best.product->graph);
    if (best.recipe.engine != engines_.front())
      tuning_.changes.push_back({"engine=" + row.engine, "runs in that engine"});
    for (const Remedy& remedy : best.recipe.remedies) {
      tuning_.changes.push_back({remedy.name, remedy.effect});
      if (const auto* quantization = std::get_if<Quantization>(&remedy.action))
        tuning_.kept_in_float = quantization->kept_in_float;
      if (const auto* rewriting = std::get_if<RewriteOptions>(&remedy.action)) {
        for (const auto& [name, size] : rewriting->dims)
          tuning_.fixed_sizes.push_back(fmt::format("{}={}", name, size));
        for (const auto& [name, shape] : rewriting->shapes)
          tuning_.fixed_sizes.push_back(fmt::format("{}={}", name, text_of(shape)));
      }
    }
  }

  void save(const Entry& best) {
    if (options_.save.empty()) {
      if (best.product->graph != model_.graph) {
        warn("not-saved", fmt::format("the faster model was not kept: run again with --save {}", kUnsavedModel));
      } else if (!stamp_of(model_.path)) {
        warn("not-saved", fmt::format("the model came from no file: save it as {} for the code to run", kUnsavedModel));
      }
      return;
    }
    if (options_.progress) options_.progress("Saving");
    const ModelProto& model = best.product->graph->model();
    std::vector<Path> sources = files_of_model(model_.graph->model(), model_.path);
    const bool external = sources.size() > 1 || encode(model).size() > kProtobufLimit;
    save_model(model, options_.save,
               {.external_data = external, .convert_attribute = external, .sources = std::move(sources)});
    tuning_.saved = report_.candidates[tuning_.best].model = options_.save.native();
    report_.candidates[0].model = model_.path.native();
  }

  const int64_t start_ns_ = now_ns();
  const ComparedModel& model_;
  const TuneOptions& options_;
  EngineWishes wishes_;
  Engines engines_;
  EngineBench bench_;
  Report report_{.command = "tune"};
  Report::Tuning tuning_;
};

}  // namespace

Report tune(const std::shared_ptr<const Graph>& graph, const Path& path, const TuneOptions& options,
            const OperatorTable& operators) {
  check_tune_options(path, options);
  require_weights(graph->model(), path);
  const ComparedModel model{graph, path, &operators};
  return naming_file(path, [&] { return Tuner(model, options).run(); });
}

}  // namespace onnxscope
