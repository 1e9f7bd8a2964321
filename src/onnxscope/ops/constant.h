#pragma once

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

// What a Constant node holds, in any of its forms. Like an initializer, it need not be aligned.
Tensor constant_value(const Attributes& attributes);

}  // namespace onnxscope
