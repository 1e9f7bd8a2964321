#pragma once

#include <cstdint>
#include <span>

#include "onnxscope/kernels/simd/pixel_layout.h"
#include "onnxscope/kernels/simd/sums.h"

// Depthwise convolution and pooling of bytes whose channels come last. Lanes hold channels.
namespace onnxscope::simd {

struct ByteStencil {
  enum class Fold : uint8_t { kWeightedSum, kSum, kMaximum };

  Fold fold;
  const uint8_t* x;  // as PixelLayout::padded gives it
  int64_t images, channels;
  const int32_t* weights;  // by tap and channel, each within 16 bits
  const int32_t* offsets;  // one for each channel, added to its result
  SumSink sink;            // whose rows are the pixels of all images
};

// In parallel. A vector's worth past the weights and the offsets must be readable.
void slide(const PixelLayout& layout, const ByteStencil& stencil);

// A total for each of a few channels, over pixels that lie `stride` apart. A signed byte counts as 128 more. On the
// calling thread.
void sum_pixels(const uint8_t* x, bool is_signed, int64_t pixels, int64_t stride, std::span<int64_t> totals);

}  // namespace onnxscope::simd
