#include "onnxscope/measure/agreement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "onnxscope/measure/common_inputs.h"

namespace onnxscope {

Agreement::Agreement(const Analysis& reference, const Graph& candidate)
    : names_(names_of(*reference.graph, reference.graph->main().outputs)),
      counterparts_(counterparts_among(names_of(candidate, candidate.main().outputs), names_)) {
  for (size_t i = 0; i < names_.size(); ++i) {
    sums_.emplace_back(names_[i], holds_scores(reference, reference.graph->main().outputs[i]));
    counterparts_[i].empty() ? sums_[i].note_mismatch("it is missing") : wanted_.push_back(counterparts_[i]);
  }
}

NamedValues Agreement::evaluate(Session& session, const NamedValues& inputs) const {
  std::vector<Datum> outputs = wanted_.empty() ? std::vector<Datum>() : session.evaluate(inputs, wanted_);
  NamedValues named;
  for (size_t i = 0, next = 0; i < names_.size(); ++i) {
    if (!counterparts_[i].empty()) named[names_[i]] = std::move(outputs[next++]);
  }
  return named;
}

void Agreement::add(const NamedValues& reference, const NamedValues& candidate) {
  for (size_t i = 0; i < names_.size(); ++i) {
    if (!counterparts_[i].empty()) sums_[i].add(reference.at(names_[i]), candidate.at(names_[i]));
  }
}

void Agreement::report_in(Report::Candidate& row, std::vector<Warning>& warnings) const {
  row.relative_error = 0;
  for (size_t i = 0; i < names_.size(); ++i) {
    const Report::OutputError& output = row.outputs.emplace_back(sums_[i].result());
    row.relative_error = std::max(row.relative_error, output.relative_error);
    if (row.mismatch.empty() && !output.mismatch.empty())
      row.mismatch = fmt::format("the output '{}' differs: {}", output.name, output.mismatch);
    if (counterparts_[i].empty() || counterparts_[i] == names_[i]) continue;
    warnings.push_back({"matched-by-position", fmt::format("the output '{}' is taken to be the reference's '{}'",
                                                           counterparts_[i], names_[i])});
  }
  if (!row.mismatch.empty()) row.relative_error.reset();
}

void report_metric(Report::Candidate& row, double error) {
  row.relative_error = std::isfinite(error) ? Report::Measure(error) : std::nullopt;
  row.mismatch = row.relative_error ? "" : fmt::format("the metric gives {}", error);
}

bool rounds_coarsely(const Analysis& analysis) {
  return std::ranges::any_of(analysis.graph->nodes(), [&](const Node& node) {
    const DataType type = node.has_output(0) ? analysis.fact(node.outputs[0]).type : DataType::kUndefined;
    return (is_floating(type) && bit_width(type) <= 16) || node.op_type.ends_with("QuantizeLinear");
  });
}

// Where tensors have few bits, a difference in the last place of a float32 can become one in theirs.
double error_of_rounding(const Analysis& analysis, double noise) {
  constexpr double kFine = 1e-4, kCoarse = 1e-2, kTimesOwnNoise = 3;
  return std::max(rounds_coarsely(analysis) ? kCoarse : kFine, kTimesOwnNoise * noise);
}

}  // namespace onnxscope
