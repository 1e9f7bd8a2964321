#pragma once

#include "onnxscope/report/report.h"

namespace onnxscope {

// Compares the totals, and the kernels' times where both reports have them, otherwise the nodes' costs. The largest
// changes come first. Throws where the reports have no figure in common.
Report diff(const Report& before, const Report& after);

// Just the kernels of that, for two reports with a latency, and a margin as in estimate.h.
std::vector<Report::Change> kernel_changes(const Report& before, const Report& after, double between_runs);

// The total that a gate judges: the median latency, or the MACs where either side was not run. Throws without either.
const Report::Change& headline(const Report& diff);

// Whether the headline is worse by more than `fraction`, even at the near end of its interval. Given a report of
// `compare`: whether a candidate is slower in that way, or could not run.
bool exceeds(const Report& diff, double fraction);
bool is_slower_by(const Report::Candidate& candidate, double fraction);

}  // namespace onnxscope
