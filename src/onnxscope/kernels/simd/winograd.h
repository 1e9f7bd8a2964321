#pragma once

#include <cstdint>

#include "onnxscope/base/bytes.h"
#include "onnxscope/kernels/simd/convolution.h"

// Winograd's 3x3 convolution: a square tile of t*t outputs costs (t + 2)^2 multiplications in place of 9*t*t.
namespace onnxscope::simd {

// The side of the tile, 2 or 4, that should be fastest, or 0 where the plain convolution is.
int winograd_tile(const Convolution& convolution);

class WinogradFilter {
 public:
  // Transforms the convolution's weights, in parallel.
  WinogradFilter(const Convolution& convolution, int tile);

  // Returns how many multiply-adds its matrix products took.
  int64_t convolve(const Convolution& convolution) const;

 private:
  int tile_;
  int64_t point_stride_;
  Buffer panels_;  // for each point of a transformed tile, a matrix from the input channels to the output channels
};

}  // namespace onnxscope::simd
