#pragma once

#include <initializer_list>

#include "onnxscope/ops/operator.h"

// What the rules of convolutions and matrix products share.
namespace onnxscope {

// Each output sums `depth` products. It takes one more step for each of the `addends` that the node has as inputs, one
// for an "activation" attribute, and `steps` besides.
Cost contraction_cost(const OpContext& context, const Dim& depth, std::initializer_list<int> addends,
                      int64_t steps = 0);

// Each of the inputs that the node has must hold one element, or one for each of the `channels`.
void require_per_channel(const OpContext& context, std::initializer_list<int> inputs, const Dim& channels);

}  // namespace onnxscope
