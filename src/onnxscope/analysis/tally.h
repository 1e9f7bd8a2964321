#pragma once

#include "onnxscope/analysis/inference.h"

// Adding up the trips of a loop whose sizes or branches change from one trip to the next.
namespace onnxscope {

// One run of a subgraph and of all inside it, as it was last inferred.
Tally tally_of(const Graph& graph, const Inference& inference, ScopeId body);

// Whether nothing in it rests on a branch or a size that was left open inside the body.
bool is_decided(const Tally& tally, const Graph& graph, const Inference& inference, ScopeId body);

void add_to(Tally& sum, const Tally& part, const Dim& times = 1);

}  // namespace onnxscope
