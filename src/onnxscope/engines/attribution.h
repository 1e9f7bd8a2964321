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
  DataType arithmetic =
      DataType::kUndefined;  // the type that it computes in, where only its nodes tell the engine that
};

struct Attribution {
  std::vector<KernelMatch> kernels;  // one for each of the Timeline's
  std::vector<Warning> warnings;
};

}  // namespace onnxscope
