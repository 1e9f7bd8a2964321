#pragma once

#include <vector>

#include "onnxscope/graph/tensor.h"
#include "onnxscope/kernels/quantized/requantization.h"
#include "onnxscope/kernels/simd/packed_bytes.h"
#include "onnxscope/kernels/simd/pixel_layout.h"
#include "onnxscope/ops/window.h"

namespace onnxscope {

// The 8-bit weights of a convolution, packed for images whose channels come last.
class ByteFilters {
 public:
  // The weights are laid out as Conv takes them, and are not empty. There is a zero point for each filter.
  ByteFilters(const Tensor& weights, const int32_t* zero_points, int64_t groups, const WindowAttributes& window);

  // The sink's rows are the pixels of the result. `bias` may be null.
  void convolve(const simd::PixelLayout& layout, const Tensor& x, ByteScale of_x, const int32_t* bias,
                const simd::SumSink& sink) const;

 private:
  void spread_over_channels(const Tensor& weights);
  void convolve_each_channel(const simd::PixelLayout& layout, const Tensor& x, ByteScale of_x, const int32_t* bias,
                             const simd::SumSink& sink) const;

  std::vector<int32_t> zero_points_;
  bool joins_taps_ = false;                // whether the taps along the last axis read one run of bytes
  std::vector<simd::PackedBytes> groups_;  // or, where each channel has a filter of its own, the two below
  std::vector<int32_t> taps_, tap_sums_;
};

}  // namespace onnxscope
