#pragma once

#include <vector>

#include "onnxscope/analysis/inference.h"
#include "onnxscope/analysis/weights.h"

namespace onnxscope {

// A value lives from the node that makes it to the last that reads it; inputs from the start, outputs to the end.
// Weights, and what is computed from them alone, are left out.
struct ActivationMemory {
  std::vector<int64_t> live_bytes;  // while each node runs, with what the graphs around it hold
  int64_t peak_bytes = 0;
  NodeId peak_node = kAbsent;
  std::vector<ValueId> alive_at_peak;  // the largest first
  bool complete = true;                // otherwise some sizes are unknown, and these are lower bounds
};

ActivationMemory measure_activations(const Graph& graph, const Inference& inference,
                                     const std::vector<Origin>& origins);

// The outputs that hand attention's keys and values on to the next call.
std::vector<ValueId> find_kv_cache(const Graph& graph, const Inference& inference);

}  // namespace onnxscope
