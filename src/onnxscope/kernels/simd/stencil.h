#pragma once

#include <cstdint>

#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/sliding.h"

// Windows that slide over each plane on its own: depthwise convolution and pooling.
namespace onnxscope::simd {

// Copies `planes` planes into the layout, with `padding` around them. On the calling thread.
void pad_planes(const PaddedLayout& layout, const float* x, int64_t planes, float padding, float* padded);

// The adjoint of reading windows: `shares` has an output plane for each tap, and each element of `plane` becomes the
// sum of the shares whose tap falls on it. On the calling thread.
void scatter_taps(const PaddedLayout& layout, const float* shares, float* plane);

// Output plane p reads input plane p / multiplier, and takes the weights, scale and bias of channel p % channels.
struct Stencil {
  const float* x;
  float* y;
  int64_t planes;                  // of the input
  const float* weights = nullptr;  // one per channel and tap; null takes the maximum instead of a sum
  int64_t channels = 1;
  int64_t multiplier = 1;
  const float* scale = nullptr;
  const float* bias = nullptr;
  const float* factors = nullptr;   // one per place in an output plane
  const float* residual = nullptr;  // laid out like y, and apart from it
  Activation activation;
  // A pool folds its window's rows first, straight from the input. The layout is then that of the folded planes.
  const SlidingAxis* down = nullptr;
};

// In parallel.
void slide(const PaddedLayout& layout, const Stencil& stencil);

}  // namespace onnxscope::simd
