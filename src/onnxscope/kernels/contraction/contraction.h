#pragma once

#include <optional>
#include <vector>

#include "onnxscope/kernels/kernel.h"
#include "onnxscope/kernels/simd/elementwise.h"

namespace onnxscope {

// What a convolution or a matrix product can do to its result before that leaves the cache:
// activation(result * scale + shift + residual). Only for results of float32 or a half-precision type.
struct Fused {
  std::vector<float> scale, shift;  // empty, or one for each output channel or column
  std::optional<int> residual;      // an input that has the output's shape, and does not share its memory
  simd::Activation activation;
};

Kernel make_conv(KernelSetup& setup, const Fused& fused);
Kernel make_conv_transpose(KernelSetup& setup, const Fused& fused);
Kernel make_matmul(KernelSetup& setup, const Fused& fused);  // reads FusedMatMul's attributes too
Kernel make_gemm(KernelSetup& setup, const Fused& fused);
// MatMulInteger with a float32 result, which the input `scale` multiplies first: one value, or one for each column.
Kernel make_matmul_integer(KernelSetup& setup, int scale, const Fused& fused);

}  // namespace onnxscope
