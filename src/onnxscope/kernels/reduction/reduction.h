#pragma once

#include <cstdint>

#include "onnxscope/graph/tensor.h"

namespace onnxscope {

// The mean of a float32 tensor over a set of axes, given as bits.
void reduce_mean(const Tensor& x, uint64_t axes, Tensor& y);

}  // namespace onnxscope
