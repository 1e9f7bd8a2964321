#pragma once

#include <cstdint>

#include "onnxscope/format/messages.h"

namespace onnxscope {

// Gives each output a further dimension of 1 at `axis`, through an Unsqueeze of that opset. An error changes nothing.
void unsqueeze_outputs(GraphProto& graph, int64_t axis, int64_t opset);

}  // namespace onnxscope
