#include "onnxscope/commands/tuning/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "onnxscope/base/units.h"
#include "onnxscope/measure/agreement.h"
#include "onnxscope/measure/failure.h"

namespace onnxscope {
namespace {

constexpr int64_t kMostOutputBytes = int64_t{1} << 30;
constexpr size_t kMostCalibrationSamples = 64;
constexpr double kMostOfQuantizedRounding = 0.15;

int64_t bytes_of_outputs(const NamedValues& outputs) {
  int64_t bytes = 0;
  for (const auto& [name, datum] : outputs) bytes += Fact::of(datum).bytes().constant().value_or(0);
  return bytes;
}

Report::Candidate row_of(const Agreement& agreement) {
  Report::Candidate row;
  std::vector<Warning> of_names;  // no remedy renames an output
  agreement.report_in(row, of_names);
  return row;
}

bool holds_reals(const Datum& datum) { return datum.kind == Datum::Kind::kTensor && is_floating(datum.tensor.type()); }

NamedValues with_reals_scaled(NamedValues inputs, double factor) {
  for (auto& [name, datum] : inputs) {
    if (!holds_reals(datum)) continue;
    std::vector<double> values = datum.tensor.to_doubles();
    for (double& value : values) value *= factor;
    datum.tensor = Tensor::from_doubles(values, datum.tensor.shape(), datum.tensor.type());
  }
  return inputs;
}

bool draws_on_samples(const Recipe& recipe) {
  const Remedy* remedy = recipe.at(Remedy::Stage::kQuantization);
  if (remedy == nullptr) return false;
  const auto& [kind, kept_in_float] = std::get<Quantization>(remedy->action);
  return kind == Quantization::Kind::kStatic || !kept_in_float.empty();
}

}  // namespace

Judge::Judge(CommonInputs& inputs, Session& original, const TuneOptions& options, const OperatorTable& operators,
             double run_us, double seconds)
    : analysis_(inputs.workload(0).analysis), options_(options) {
  const Agreement plain(analysis_, *analysis_.graph);
  const double fitting = std::min(seconds * 1e6 / std::max(run_us, 1.0), 1e6);
  const bool nearly_all_fit = static_cast<double>(inputs.samples()) <= 2 * std::max(fitting, 1.0);
  run_samples(inputs, original, nearly_all_fit ? inputs.samples() : std::max<size_t>(std::llround(fitting), 2));
  if (runs_.size() < inputs.samples()) {
    warnings_.push_back(
        {"fewer-samples",
         fmt::format("only {} of the {} fit the budget and the memory, so errors are over those",
                     digits_text(std::ssize(runs_)), counted(static_cast<int64_t>(inputs.samples()), "sample"))});
  }
  // A remedy must hold at other sizes too, for a model that takes them. Each open size doubles, and the time with it.
  const auto assumed = std::ranges::count_if(analysis_.inputs.dimensions, &InputDimension::assumed);
  if (options.data.empty() && assumed > 0 && std::exp2(assumed) < fitting) {
    failure_of([&] {
      const NamedValues other =
          prepare_workload(analysis_.graph, *at_other_sizes(options.inputs, analysis_.inputs), operators).inputs;
      runs_.push_back({other, plain.evaluate(original, other)});
    });
  }
  for (size_t i = 1; i < runs_.size() && !options.data.empty() && calibration_.size() < kMostCalibrationSamples; i += 2)
    calibration_.push_back(runs_[i].inputs);

  Agreement itself = plain;
  itself.add(runs_[0].outputs, plain.evaluate(original, runs_[0].inputs));
  Report::Candidate again;
  itself.report_in(again, warnings_);
  if (again.relative_error != 0) {
    warnings_.push_back(
        {"not-repeatable",
         "the original differs from itself from run to run, as with random operators: the errors include that"});
  }
  error_of_rounding_ = std::max(error_of_rounding(analysis_, again.relative_error.value_or(0)), error_of_one_step());
  allowed_error_ = options.tolerance.value_or(error_of_rounding_);
  if (allows_for_quantization()) failure_of([&] { allow_for_ties(original); });
}

// What it comes to if each element of a quantised output is rounded the other way.
double Judge::error_of_one_step() const {
  const Graph& graph = *analysis_.graph;
  double error = 0;
  for (const ValueId id : graph.main().outputs) {
    const Value& output = graph.value(id);
    if (output.producer == kAbsent) continue;
    const Node& last = graph.node(output.producer);
    const Tensor* step =
        last.is("DequantizeLinear") && last.has_input(1) ? analysis_.fact(last.inputs[1]).constant.get() : nullptr;
    if (step == nullptr || step->size() != 1) continue;
    double squares = 0, elements = 0;
    for (const Run& run : runs_) {
      const std::vector<double> values = run.outputs.at(std::string(output.name)).tensor.to_doubles();
      squares += std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
      elements += static_cast<double>(values.size());
    }
    if (squares > 0) error = std::max(error, std::abs(step->double_at(0)) * std::sqrt(elements / squares));
  }
  return std::min(error, kMostOfQuantizedRounding);
}

bool Judge::allows_for_quantization() const {
  return !options_.tolerance && std::ranges::any_of(analysis_.graph->nodes(), [](const Node& node) {
    return node.op_type.ends_with("QuantizeLinear");
  });
}

// A value near the middle of two steps rounds either way, and later layers may magnify that. Nudging the inputs
// shows how much.
void Judge::allow_for_ties(Session& original) {
  if (std::ranges::none_of(runs_[0].inputs, holds_reals, &NamedValues::value_type::second)) return;
  constexpr std::array kNudges{1e-5, -1e-5, 1e-4, -1e-4};
  double distance = 0;
  for (size_t i = 0; i < kNudges.size(); ++i) {
    const Run& run = runs_[i % runs_.size()];
    Agreement agreement(analysis_, *analysis_.graph);
    agreement.add(run.outputs, agreement.evaluate(original, with_reals_scaled(run.inputs, 1 + kNudges[i])));
    distance = std::max(distance, row_of(agreement).relative_error.value_or(0));
  }
  allow(distance, "sensitive-to-rounding", "inputs that differ by 0.01% or less");
}

void Judge::allow_for_fusions(Session& literal) {
  allow(errors_of(*analysis_.graph, literal, 0, 1).relative_error.value_or(0), "engine-differs",
        "the engine's own optimisations");
}

void Judge::allow(double distance, std::string kind, std::string_view cause) {
  if (distance > error_of_rounding_) {
    warnings_.push_back(
        {std::move(kind), fmt::format("{} move this quantised model's results by {}, so a remedy may move "
                                      "them about as far. --tolerance sets a limit of your own",
                                      cause, percent_text(distance))});
  }
  allowed_error_ = std::max(allowed_error_, std::min(error_of_rounding_ + distance, kMostOfQuantizedRounding));
}

// Spread over all that there are, since data is often sorted.
void Judge::run_samples(CommonInputs& inputs, Session& original, size_t count) {
  const Agreement plain(analysis_, *analysis_.graph);
  for (size_t i = 0; i < count; ++i) {
    const size_t sample = i * inputs.samples() / count;
    const NamedValues values = inputs.values(0, sample);
    naming_file(options_.data.empty() ? Path() : options_.data[sample].origin, [&] {
      runs_.push_back({values, plain.evaluate(original, values)});
    });
    if (i == 0) count = std::min<size_t>(count, 2 + kMostOutputBytes / (bytes_of_outputs(runs_[0].outputs) + 1));
  }
}

int64_t Judge::samples_that_judge(const Recipe& recipe) const {
  return options_.data.empty() ? 0 : draws_on_samples(recipe) ? (std::ssize(runs_) + 1) / 2 : std::ssize(runs_);
}

int64_t Judge::samples_seen_by(const Recipe& recipe) const {
  return draws_on_samples(recipe) ? std::ssize(calibration_) : 0;
}

void Judge::assess(Trial& trial, const Graph& graph, Session& session) const {
  const bool in_halves = draws_on_samples(trial.recipe);
  const Report::Candidate unseen = errors_of(graph, session, 0, in_halves ? 2 : 1);
  const Report::Candidate seen = in_halves ? errors_of(graph, session, 1, 2) : unseen;
  Report::Candidate& row = trial.row;
  row.outputs = unseen.outputs;
  row.mismatch = unseen.mismatch.empty() ? seen.mismatch : unseen.mismatch;
  row.objection = row.mismatch;
  if (!row.mismatch.empty()) return;
  row.relative_error = unseen.relative_error;
  trial.worst_error = std::max(unseen.relative_error, seen.relative_error);
  trial.qualifies = trial.worst_error <= allowed_error_;
  if (trial.qualifies) return;
  row.objection =
      fmt::format("its error is {:.3g}{}, and {:.3g} is allowed", *trial.worst_error,
                  row.relative_error <= allowed_error_ ? " on the samples for calibration" : "", allowed_error_);
}

Report::Candidate Judge::errors_of(const Graph& graph, Session& session, size_t first, size_t step) const {
  Agreement agreement(analysis_, graph);
  std::vector<NamedValues> expected, found;
  for (size_t i = first; i < runs_.size(); i += step) {
    const NamedValues outputs = agreement.evaluate(session, runs_[i].inputs);
    agreement.add(runs_[i].outputs, outputs);
    if (!options_.metric) continue;
    expected.push_back(runs_[i].outputs);
    found.push_back(outputs);
  }
  Report::Candidate row = row_of(agreement);
  if (options_.metric) report_metric(row, options_.metric(expected, found));
  return row;
}

}  // namespace onnxscope
