#pragma once

#include <vector>

#include "onnxscope/runtime/executor.h"

namespace onnxscope {

// What a subgraph would give for these arguments and for the values around it now, as far as the shape rules can tell
// without running it.
std::vector<Fact> rehearse(const Executor& executor, ScopeId subgraph, std::vector<Fact> arguments);

}  // namespace onnxscope
