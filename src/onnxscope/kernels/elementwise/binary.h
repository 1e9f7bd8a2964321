#pragma once

#include "onnxscope/graph/tensor.h"
#include "onnxscope/kernels/simd/elementwise.h"

namespace onnxscope {

// For float32 tensors whose shapes broadcast to that of `y`.
void broadcast_binary(simd::Binary op, const Tensor& a, const Tensor& b, Tensor& y);

// Where's choice, for any type.
void broadcast_select(const Tensor& condition, const Tensor& yes, const Tensor& no, Tensor& y);

}  // namespace onnxscope
