#pragma once

#include <span>

#include "onnxscope/ops/operator.h"

namespace onnxscope {

// Whether two executions on the same inputs may differ, so that the node must not be folded. For Dropout, that depends
// on an input. Omitted inputs are null.
bool draws_at_random(const Operator& op, const Node& node, std::span<const Fact* const> inputs);

}  // namespace onnxscope
