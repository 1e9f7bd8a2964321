#pragma once

#include <vector>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/report/report.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

struct KernelMatch {
  KernelRole role = KernelRole::kUnmatched;
  MatchBasis basis = MatchBasis::kNone;
  std::vector<NodeId> nodes;           // ascending. No node is in two kernels' lists
  NodeId chief = kAbsent;              // the one that gives it its name; may lie in another kernel that shares its work
  std::vector<Report::Alias> aliases;  // only with the optimised model
};

struct Attribution {
  std::vector<KernelMatch> kernels;  // one for each of the Timeline's
  std::vector<Warning> warnings;
};

// Ties onnxruntime's kernels to the original nodes. `ran` is the graph that it was given: the analysed one, or a copy
// that differs only in its nodes' names. `optimized` is the graph that it saved, where that is at hand.
Attribution attribute(const Timeline& timeline, const Analysis& analysis, const Graph& ran, const Graph* optimized);

// Adds to `options` the shapes that the trace shows for inputs whose dimensions are open and not given.
void take_input_shapes(const Timeline& timeline, const Graph& graph, InputOptions& options);

}  // namespace onnxscope
