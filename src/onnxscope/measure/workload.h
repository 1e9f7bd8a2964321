#pragma once

#include <memory>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/runtime/session.h"

namespace onnxscope {

// A model with everything that is needed to run it, and the analysis of just that run.
struct Workload {
  Analysis analysis;
  NamedValues inputs;
};

// Makes up the inputs that were not given, the same each time, to suit their types and names.
Workload prepare_workload(const std::shared_ptr<const Graph>& graph, const InputOptions& options,
                          const OperatorTable& operators);

}  // namespace onnxscope
