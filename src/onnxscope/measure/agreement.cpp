#include "onnxscope/measure/agreement.h"

#include <fmt/format.h>

#include <algorithm>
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

}  // namespace onnxscope
