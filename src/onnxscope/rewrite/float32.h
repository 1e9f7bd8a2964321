#pragma once

#include <memory>

#include "onnxscope/format/messages.h"

namespace onnxscope {

// A model that computes in float32 whatever this one does in float16. Its inputs and outputs keep their types. Unlike a
// pass, this changes results: it leaves out every rounding in between.
std::shared_ptr<ModelProto> computing_in_float32(std::shared_ptr<const ModelProto> model);

}  // namespace onnxscope
