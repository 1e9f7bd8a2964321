#pragma once

#include <vector>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/analysis/decoder/signature.h"

namespace onnxscope {

// What each node of a step is for. Attention is its operators, or where it is spelled out, each product of two
// activations and what lies between the scores and the values. The cache is copied by whatever only moves or scales it.
struct StepParts {
  std::vector<StepPart> of_node;
  std::vector<NodeId> repeating;  // the copies that repeat each head of the cache for the queries that share it
  std::vector<NodeId> readers;    // for each cache, a node that computes with it, if there is one
};

StepParts find_step_parts(const Analysis& step, const Decoder& decoder);

}  // namespace onnxscope
