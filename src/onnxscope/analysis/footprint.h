#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "onnxscope/analysis/analysis.h"

namespace onnxscope {

// For each node, the bytes of its outputs and of the weights that it is the first to use: what a run would hold if it
// freed nothing. Nothing where an output's size is unknown.
std::vector<std::optional<int64_t>> node_footprints(const Analysis& analysis);

}  // namespace onnxscope
