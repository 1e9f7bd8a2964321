#pragma once

#include <map>
#include <vector>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/machine/roofs.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// Sets the least latency that any engine could reach on all threads of `report.machine`, without narrowing the model's
// types. Does nothing without a machine.
//
// An engine may fuse every other node into a contraction, so only contractions count, and of those only the ones that
// every run must compute. The bound is the time of their MACs, each by the fastest means, or of reading their weights.
void bound_latency(Report& report, const Analysis& analysis);

// The nodes that every run must compute, and of duplicates only one.
std::vector<NodeId> needed_nodes(const Analysis& analysis);

// The time of a node's MACs by the fastest means.
double least_arithmetic_us(const Analysis& analysis, const Node& node, Roofs& roofs);

// Where that input is a weight, raises its entry to what the node must read of it, in its smallest form.
void note_weight_read(const Analysis& analysis, const Node& node, size_t index, std::map<ValueId, double>& bytes_read);

}  // namespace onnxscope
