#pragma once

#include <span>

#include "onnxscope/ops/operator.h"

namespace onnxscope {

// Adds their contents to the outputs that the shape rule gave, where those are small and follow from the inputs: by
// running the node's kernel on numbers, or its value rule on symbols.
void fold(const Operator& row, OpContext& context, std::span<const Fact* const> inputs, std::span<Fact> outputs);

}  // namespace onnxscope
