#pragma once

#include <cstdint>

#include "onnxscope/graph/tensor.h"

namespace onnxscope {

// Along the axes [first, last] of a float64 tensor. `result` may be `scores`.
void log_softmax_in_double(const Tensor& scores, int64_t first, int64_t last, Tensor& result);

}  // namespace onnxscope
