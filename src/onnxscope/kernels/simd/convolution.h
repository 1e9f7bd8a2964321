#pragma once

#include <cstdint>

#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/kernels/simd/sliding.h"

namespace onnxscope::simd {

// y = activation(scale * (x convolved with the weights) + bias + residual), on channel-first tensors that are not
// empty. The weights may lie at any address.
struct Convolution {
  int64_t batch, groups;
  int64_t inputs, outputs;  // channels of one group
  SlidingAxes axes;
  const float* x;
  const float* weights;
  float* y;
  const float* scale = nullptr;  // one per output channel, like the bias
  const float* bias = nullptr;
  const float* residual = nullptr;  // laid out like y, and apart from it
  Activation activation;
};

// One product per image and group, or a stencil where each group has one input.
void convolve(const Convolution& convolution, const PaddedLayout& layout);

// The adjoint of convolve(): x lies along the axes' outputs, y along their inputs, and a group's weights are
// [inputs, outputs, taps].
void convolve_transposed(const Convolution& convolution, const PaddedLayout& layout);

}  // namespace onnxscope::simd
