#pragma once

#include <string>
#include <vector>

#include "onnxscope/engines/engine.h"
#include "onnxscope/measure/output_error.h"

namespace onnxscope {

// Adds up how far all of a candidate's outputs lie from the reference's. They are paired as by counterparts_among.
class Agreement {
 public:
  Agreement(const Analysis& reference, const Graph& candidate);

  // Runs the candidate's session, and returns its outputs under the reference's names.
  NamedValues evaluate(Session& session, const NamedValues& inputs) const;
  void add(const NamedValues& reference, const NamedValues& candidate);

  // Fills in the row's outputs, error and mismatch.
  void report_in(Report::Candidate& row, std::vector<Warning>& warnings) const;

 private:
  std::vector<std::string> names_;         // the reference's
  std::vector<std::string> counterparts_;  // empty where the candidate lacks one
  std::vector<std::string> wanted_;        // those that it has
  std::vector<OutputErrorSum> sums_;
};

// Puts the user's own measure in place of the relative error.
void report_metric(Report::Candidate& row, double error);

// Whether any of its tensors is quantised, or a float of 16 bits or fewer.
bool rounds_coarsely(const Analysis& analysis);

// The error up to which another way of computing a model keeps its results. `noise` is how far it differs from itself.
double error_of_rounding(const Analysis& analysis, double noise);

}  // namespace onnxscope
