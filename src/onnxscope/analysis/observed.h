#pragma once

#include <utility>
#include <vector>

#include "onnxscope/analysis/analysis.h"

// Some sizes, trip counts and branches depend on the data, and an analysis has symbols for them. A run settles them,
// but an engine tells only shapes, of some tensors, and not always in their original layout. So each shape that was
// seen gives equations such as `600*frames == 85800`. An equation with one symbol left votes for its solution, the
// winners are put in, and that may leave further equations with one symbol.
namespace onnxscope {

// What a run showed.
struct Observations {
  std::vector<std::pair<ValueId, Shape>> shapes;   // one whose rank or fixed sizes are not the value's is passed over
  std::vector<std::pair<ScopeId, int64_t>> trips;  // of a body, each time that its owner ran
  std::vector<ScopeId> branches_not_taken;
  std::vector<ValueId> unsteady;  // their shapes changed from run to run, so their symbols stand for no one size
};

// Whether a run could add to what the analysis knows.
bool depends_on_data(const Analysis& analysis);

// The analysis of that run. Observations that the model contradicts change nothing.
Analysis as_observed(Analysis analysis, const Observations& observations, const OperatorTable& operators);

}  // namespace onnxscope
