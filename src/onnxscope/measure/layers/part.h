#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/measure/layers/probes.h"

namespace onnxscope {

// A model that computes some probes of another, and shares its weights.
struct Part {
  std::shared_ptr<const Graph> graph;
  std::vector<std::string> outputs;  // one for each probe
};

// The tensors that `reach` says are fed become inputs, under their own names. Such a tensor may be a target as well:
// then its readers get what is fed, and the output is what its producer makes. The model must have no local functions.
Part part_of(const Analysis& analysis, std::span<const Probe> targets, const Reach& reach);

}  // namespace onnxscope
