#include "onnxscope/commands/rewrite_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "onnxscope/engines/choice.h"
#include "onnxscope/measure/agreement.h"
#include "onnxscope/measure/common_inputs.h"
#include "onnxscope/measure/failure.h"

namespace onnxscope {
namespace {

class RewriteChecker {
 public:
  RewriteChecker(std::shared_ptr<const Graph> reference, const InputOptions& given, const RewriteCheckOptions& options)
      : reference_(std::move(reference)),
        options_(options),
        inputs_({{reference_, &OperatorTable::standard()}}, given, options.data),
        engine_(choose_engines(options.engine.empty() ? std::span<const std::string>() : std::span(&options.engine, 1),
                               {options.onnxruntime, options.default_python, options.timeout_s})
                    .front()) {
    const std::unique_ptr<Session> session = open(reference_);
    Agreement itself(analysis(), *reference_);
    const auto run = [&](const NamedValues& inputs) { runs_.push_back({inputs, itself.evaluate(*session, inputs)}); };
    for (size_t sample = 0; sample < inputs_.samples(); ++sample) run(inputs_.values(0, sample));
    // Not every model takes other sizes.
    if (const auto other = options.data.empty() ? at_other_sizes(given, analysis().inputs) : std::nullopt)
      failure_of([&] { run(prepare_workload(reference_, *other, OperatorTable::standard()).inputs); });
    itself.add(runs_[0].outputs, itself.evaluate(*session, runs_[0].inputs));
    itself.report_in(against_itself_, warnings_);
  }

  Report::RewriteCheck check(std::shared_ptr<const ModelProto> rewritten, std::vector<Warning>& warnings) {
    Report::RewriteCheck result{.engine = std::string(engine_->name()), .runs = std::ssize(runs_)};
    result.tolerance = options_.tolerance ? *options_.tolerance : tolerance_for_noise();
    Report::Candidate row;
    const std::optional<Error> failure = failure_of([&] {
      const auto graph = std::make_shared<const Graph>(std::move(rewritten));
      const std::unique_ptr<Session> session = open(graph);
      Agreement agreement(analysis(), *graph);
      for (const Run& run : runs_) agreement.add(run.outputs, agreement.evaluate(*session, run.inputs));
      agreement.report_in(row, warnings_);
    });
    result.relative_error = row.relative_error;
    result.outputs = std::move(row.outputs);
    result.objection = failure ? fmt::format("it could not run: {}", failure->what()) : row.mismatch;
    if (row.relative_error > result.tolerance)
      result.objection =
          fmt::format("its error is {:.3g}, and {:.3g} is allowed", *row.relative_error, result.tolerance);
    result.passed = result.objection.empty();
    warnings.insert(warnings.end(), inputs_.warnings().begin(), inputs_.warnings().end());
    warnings.insert(warnings.end(), warnings_.begin(), warnings_.end());
    return result;
  }

 private:
  struct Run {
    NamedValues inputs, outputs;
  };

  const Analysis& analysis() { return inputs_.workload(0).analysis; }

  std::unique_ptr<Session> open(std::shared_ptr<const Graph> graph) {
    return engine_->open(std::move(graph), {.timeout_s = options_.timeout_s,
                                            .override_initializers = inputs_.overrides_initializers(0),
                                            .onnxruntime = options_.onnxruntime});
  }

  double tolerance_for_noise() {
    const double noise = against_itself_.relative_error.value_or(0);
    if (noise > 0) {
      warnings_.push_back(
          {"not-repeatable", fmt::format("the original differs from itself by {:.3g} from run to run, as "
                                         "with random operators, so the check allows for that",
                                         noise)});
    }
    return error_of_rounding(analysis(), noise);
  }

  std::shared_ptr<const Graph> reference_;
  const RewriteCheckOptions& options_;
  CommonInputs inputs_;
  std::shared_ptr<const Engine> engine_;
  std::vector<Run> runs_;
  Report::Candidate against_itself_;
  std::vector<Warning> warnings_;
};

}  // namespace

// A model with other inputs or outputs is held against the same part of the original, on which no pass has run.
Report::RewriteCheck check_rewrite(const std::shared_ptr<const ModelProto>& original, const Path& path,
                                   const RewriteOptions& rewriting, std::shared_ptr<const ModelProto> rewritten,
                                   const RewriteCheckOptions& options, std::vector<Warning>& warnings) {
  require(!options.tolerance || (*options.tolerance >= 0 && std::isfinite(*options.tolerance)),
          "a tolerance cannot be negative");
  require_weights(*original, path);
  std::shared_ptr<const ModelProto> reference = original;
  InputOptions given{rewriting.dims, rewriting.shapes, options.values};
  if (!rewriting.inputs.empty() || !rewriting.outputs.empty() || !rewriting.expose.empty()) {
    RewriteOptions only_cutting = rewriting;
    only_cutting.passes.emplace();
    reference = rewrite(original, only_cutting).model;
    given = {.values = options.values};
  }
  return RewriteChecker(std::make_shared<const Graph>(reference), given, options).check(std::move(rewritten), warnings);
}

}  // namespace onnxscope
