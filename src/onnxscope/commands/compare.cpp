#include "onnxscope/commands/compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "onnxscope/base/os/file_stamp.h"
#include "onnxscope/base/os/processor.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/commands/contest.h"
#include "onnxscope/engines/choice.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/format/model_files.h"
#include "onnxscope/format/wire_writer.h"
#include "onnxscope/measure/diff.h"
#include "onnxscope/measure/failure.h"
#include "onnxscope/rewrite/rewrite.h"

namespace onnxscope {
namespace {

void check_compare_options(const std::vector<ComparedModel>& models, const CompareOptions& options) {
  const auto is_fraction = [](std::optional<double> limit) { return !limit || (*limit >= 0 && std::isfinite(*limit)); };
  require(!models.empty(), "there is no model to compare");
  require(std::ranges::all_of(options.threads, [](int threads) { return threads >= 0; }),
          "the number of threads cannot be negative");
  require(is_fraction(options.fail_above) && is_fraction(options.tolerance),
          "a threshold or a tolerance cannot be negative");
  require(!options.budget_s || *options.budget_s > 0, "the budget must be a positive number of seconds");
  require(options.threads.empty() || options.sweep.parameter != SweepPlan::kThreads,
          "give --threads or a sweep of threads, not both");
  require(!options.layers || options.sweep.parameter.empty(), "layers are compared at one size: leave out the sweep");
  require(options.onnxruntime.save_trace.empty() && options.onnxruntime.save_optimized.empty(),
          "several candidates cannot share one trace or optimised model: save those with profile");
}

// Its file's name, or the whole path where that tells it from another.
std::string model_label(const std::vector<ComparedModel>& models, size_t index) {
  const Path& path = models[index].path;
  if (path.empty()) return fmt::format("model {}", index + 1);
  const auto has_the_name = [&](const ComparedModel& other) {
    return other.path.filename() == path.filename() && other.path != path;
  };
  return std::ranges::any_of(models, has_the_name) ? path : path.filename();
}

// A label says what varies.
std::vector<Entrant> entrants_of(const std::vector<ComparedModel>& models, const Engines& engines,
                                 const std::vector<int>& thread_counts) {
  std::vector<Entrant> entrants;
  std::map<std::string, int> uses;
  for (size_t model = 0; model < models.size(); ++model) {
    for (const std::shared_ptr<const Engine>& engine : engines) {
      for (const int threads : thread_counts.empty() ? std::vector{0} : thread_counts) {
        std::vector<std::string> parts;
        if (engines.size() > 1) parts.emplace_back(engine->name());
        if (thread_counts.size() > 1) parts.push_back(threads > 0 ? counted(threads, "thread") : "default threads");
        if (models.size() > 1 || parts.empty()) parts.insert(parts.begin(), model_label(models, model));
        const std::string label = list_of(parts);
        const int use = ++uses[label];
        entrants.push_back({model, engine, threads, use > 1 ? fmt::format("{} ({})", label, use) : label});
      }
    }
  }
  return entrants;
}

// With its external data. For a model that is in no file, what saving it would take.
int64_t stored_bytes(const ComparedModel& model) {
  if (!stamp_of(model.path)) return static_cast<int64_t>(encode(model.graph->model()).size());
  uint64_t bytes = 0;
  for (const Path& file : files_of_model(model.graph->model(), model.path))
    bytes += stamp_of(file).value_or(FileStamp()).size;
  return static_cast<int64_t>(bytes);
}

// A part cannot end inside a call.
std::vector<ComparedModel> with_functions_inlined(std::vector<ComparedModel> models) {
  for (ComparedModel& model : models) {
    if (model.graph->model().functions.empty()) continue;
    const RewriteOptions only_inlining{.passes = std::vector<std::string>(), .inline_functions = true};
    model.graph = std::make_shared<const Graph>(rewrite({model.graph, &model.graph->model()}, only_inlining).model);
  }
  return models;
}

// A gate that could not be judged does not pass.
std::string objection_to(const Report::Candidate& row, const CompareOptions& options) {
  if (!options.fail_above && !options.tolerance) return "";
  if (!row.failure.empty()) return "it could not run";
  if (!row.speedup) return "the reference could not run";
  std::vector<std::string> reasons;
  if (options.fail_above && is_slower_by(row, *options.fail_above))
    reasons.push_back(fmt::format("it is {} slower, and {} is allowed", percent_text(1 / *row.speedup - 1),
                                  percent_text(*options.fail_above)));
  if (options.tolerance && !row.relative_error) reasons.push_back(row.mismatch);
  if (options.tolerance && row.relative_error > options.tolerance)
    reasons.push_back(
        fmt::format("its error is {:.3g}, and {:.3g} is allowed", *row.relative_error, *options.tolerance));
  return fmt::to_string(fmt::join(reasons, "; "));
}

void judge_candidates(Report& report, const CompareOptions& options) {
  for (Report::Candidate& row : report.candidates) {
    row.objection = objection_to(row, options);
    report.comparison->passed &= row.objection.empty();
    if (!options.fail_above || !row.objection.empty() ||
        (row.speedup_low && 1 / *row.speedup_low - 1 <= *options.fail_above))
      continue;
    report.warnings.push_back({"cannot-tell", fmt::format("cannot tell whether {} is more than {} slower, so it "
                                                          "passes. A larger --budget or a quieter machine may tell",
                                                          row.label, percent_text(*options.fail_above))});
  }
}

}  // namespace

Report compare(const std::vector<ComparedModel>& models, const CompareOptions& options) {
  check_compare_options(models, options);
  const std::vector<ComparedModel> runnable = options.layers ? with_functions_inlined(models) : models;
  const std::string& parameter = options.sweep.parameter;
  const std::vector<int64_t> swept = parameter.empty() ? std::vector<int64_t>{0} : values_to_sweep(options.sweep);
  const Engines engines = choose_engines(
      options.engines, {options.onnxruntime, options.default_python, options.timeout_s, options.engine_options});
  Report report{.command = "compare"};
  report.comparison = Report::Comparison{.host = processor_name(),
                                         .samples = std::ssize(options.data),
                                         .sweep_parameter = parameter,
                                         .fail_above = options.fail_above,
                                         .tolerance = options.tolerance};
  std::vector<Error> failures;
  for (const int64_t value : swept) {
    CompareOptions here = options;
    if (parameter == SweepPlan::kThreads) here.threads = {static_cast<int>(std::min<int64_t>(value, INT32_MAX))};
    if (parameter != SweepPlan::kThreads && !parameter.empty()) here.inputs.dims[parameter] = value;
    const std::vector<Entrant> entrants = entrants_of(models, engines, here.threads);
    require(entrants.size() > 1 || (!options.fail_above && !options.tolerance),
            "a threshold needs a second candidate to hold against the first");
    require(entrants.size() == 2 || !options.layers,
            "layers are compared between two candidates, and there {}: give two models, or one with two engines",
            entrants.size() == 1 ? "is one" : fmt::format("are {}", entrants.size()));
    if (std::optional<Error> failure = failure_of([&] { run_contest(report, runnable, entrants, here); })) {
      for (const Entrant& entrant : entrants)
        report.candidates.emplace_back(row_of(entrant, models, &entrant == entrants.data())).failure = failure->what();
      failures.push_back(std::move(*failure));
    }
    for (auto entrant = entrants.begin();
         Report::Candidate & row : std::span(report.candidates).last(entrants.size())) {
      row.file_bytes = stored_bytes(models[entrant++->model]);
      if (!parameter.empty()) row.sweep_value = value;
    }
  }
  if (failures.size() == swept.size()) throw Error(failures.front());
  if (report.candidates.size() == swept.size()) {
    report.warnings.push_back(
        {"one-candidate",
         "there is only one candidate: give another model, or a list such as --engine any or --threads 1,2"});
  }
  judge_candidates(report, options);
  return report;
}

}  // namespace onnxscope
