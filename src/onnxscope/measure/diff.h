#pragma once

#include "onnxscope/report/report.h"

namespace onnxscope {

// Compares the totals, and the kernels' times where both reports have them, otherwise the nodes' costs. The largest
// changes come first. Throws where the reports have no figure in common.
Report diff(const Report& before, const Report& after);

// The total that a gate judges: the median latency, or the MACs where either side was not run. Throws without either.
const Report::Change& headline(const Report& diff);

// Whether the headline is worse by more than `fraction`, even at the near end of its interval.
bool exceeds(const Report& diff, double fraction);

}  // namespace onnxscope
