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
bool is_depthwise(const Convolution& convolution);

// The padded input of a convolution, from which the patches of each image and group are read.
class PatchSource {
 public:
  // Borrows the thread's working memory: one may live on a thread at a time.
  PatchSource(const Convolution& convolution, const PaddedLayout& layout);

  Patches patches(int64_t image_and_group) const;

 private:
  const PaddedLayout& layout_;
  int64_t group_size_;
  float* padded_;
  int64_t* row_offsets_;
};

// The adjoint of convolve(): x lies along the axes' outputs, y along their inputs, and a group's weights are
// [inputs, outputs, taps].
void convolve_transposed(const Convolution& convolution);

}  // namespace onnxscope::simd
