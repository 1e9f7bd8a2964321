#pragma once

#include <string>
#include <vector>

#include "onnxscope/analysis/inference.h"

namespace onnxscope {

// A graph or subgraph that fails whenever it runs. An engine that sees this refuses the whole model.
struct Contradiction {
  ScopeId other_branch = kAbsent;  // where it is a branch of an If whose other one can run
  std::string message;
};

// Of an inference that was not strict. An If with no branch that can run contradicts the graph that it is in.
std::vector<Contradiction> find_contradictions(const Graph& graph, const Inference& inference);

}  // namespace onnxscope
