#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/engines/engine.h"

namespace onnxscope {

struct RunningPart {
  Session& session;
  std::shared_ptr<const Graph> graph;
  NamedValues inputs;
  const OperatorTable& operators;
};

// Traces a part that holds these `nodes` of a model, and returns the operator of each fused kernel that ran among them
// in the `whole`, and has no like in the part.
std::vector<std::string> lost_fusions(const Report& whole, std::span<const NodeId> nodes, const RunningPart& part);

}  // namespace onnxscope
