#pragma once

#include "onnxscope/engines/attribution.h"

namespace onnxscope {

// The runtime's kernels know their nodes.
Attribution recorded_attribution(const Timeline& timeline, const Analysis& analysis);

}  // namespace onnxscope
