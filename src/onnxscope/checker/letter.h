#pragma once

#include <span>

#include "onnxscope/checker/problems.h"
#include "onnxscope/graph/fact.h"
#include "onnxscope/graph/graph.h"

namespace onnxscope {

// The letter of the standard. A shape rule in ops/ asks only for what its kernel needs, since engines run many a model
// that bends the rest, and it stops at the first thing that is unknown. These rules ask for the rest, of whatever is
// known.
void check_letter(const Node& node, std::span<const Fact> facts, Problems& problems);

}  // namespace onnxscope
