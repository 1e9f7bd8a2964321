#pragma once

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// Sets the least latency that any engine could reach on all threads of `report.machine`, without narrowing the model's
// types. Does nothing without a machine.
//
// An engine may fuse every other node into a contraction, so only contractions count, and of those only the ones that
// every run must compute. The bound is the time of their MACs, each by the fastest means, or of reading their weights.
void bound_latency(Report& report, const Analysis& analysis);

}  // namespace onnxscope
