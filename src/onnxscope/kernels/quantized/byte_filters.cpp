#include "onnxscope/kernels/quantized/byte_filters.h"

#include <algorithm>

#include "onnxscope/kernels/simd/byte_gemm.h"
#include "onnxscope/kernels/simd/byte_stencil.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/strided.h"

namespace onnxscope {

namespace {

// How many groups to compute as one, so that their filters fill a vector.
int64_t groups_to_merge(int64_t groups, int64_t filters_in_group) {
  int64_t merged = 1;
  for (int64_t count = 2; count * filters_in_group <= 2 * simd::lanes(); ++count) {
    if (groups % count == 0 && merged * filters_in_group < simd::lanes()) merged = count;
  }
  return merged;
}

// [filters, taps, inputs of the merged groups]. A filter has its zero point for the inputs of the other groups.
Tensor merged_by_tap(const Tensor& weights, const int32_t* zero_points, int64_t groups, int64_t merged) {
  const int64_t filters = weights.dim(0), inputs = weights.dim(1), taps = weights.size() / (filters * inputs);
  Tensor by_tap = taps == 1 ? weights : transposed(weights.reshaped({filters, inputs, taps}), {{0, 2, 1}});
  if (merged == 1) return by_tap;
  Tensor wide(weights.type(), {filters, taps, merged * inputs});
  for (int64_t row = 0; row < filters * taps; ++row) {
    const int64_t filter = row / taps, place = filter / (filters / groups) % merged;
    uint8_t* to = wide.mutable_data<uint8_t>() + row * merged * inputs;
    std::fill_n(to, merged * inputs, static_cast<uint8_t>(zero_points[filter]));
    std::copy_n(by_tap.data<uint8_t>() + row * inputs, inputs, to + place * inputs);
  }
  return wide;
}

}  // namespace

ByteFilters::ByteFilters(const Tensor& weights, const int32_t* zero_points, int64_t groups,
                         const WindowAttributes& window)
    : zero_points_(zero_points, zero_points + weights.dim(0)) {
  const int64_t filters = weights.dim(0);
  if (weights.dim(1) == 1 && filters == groups) {
    spread_over_channels(weights);
    return;
  }
  const int64_t merged = groups_to_merge(groups, filters / groups), columns = filters / groups * merged;
  const Tensor by_tap = merged_by_tap(weights, zero_points, groups, merged);
  joins_taps_ = merged == groups && (window.dilations.empty() || window.dilations.back() == 1);
  const int64_t depth = by_tap.size() / filters,
                segment = merged * weights.dim(1) * (joins_taps_ ? weights.dim(-1) : 1);
  for (int64_t first = 0; first < filters; first += columns) {
    const simd::ByteMatrix group{by_tap.data<uint8_t>() + first * depth, depth, true,
                                 weights.type() == DataType::kInt8};
    groups_.emplace_back(group, depth / segment, segment, columns);
  }
}

void ByteFilters::spread_over_channels(const Tensor& weights) {
  const int64_t channels = weights.dim(0), taps = weights.size() / channels;
  taps_.resize(weights.size() + simd::kWidestVector);
  tap_sums_.resize(channels);
  for (int64_t i = 0; i < weights.size(); ++i) {
    const int64_t channel = i / taps;
    tap_sums_[channel] += taps_[i % taps * channels + channel] =
        static_cast<int32_t>(weights.int_at(i)) - zero_points_[channel];
  }
}

void ByteFilters::convolve(const simd::PixelLayout& layout, const Tensor& x, ByteScale of_x, const int32_t* bias,
                           const simd::SumSink& sink) const {
  if (groups_.empty()) return convolve_each_channel(layout, x, of_x, bias, sink);
  const int64_t images = x.dim(0), channels = x.dim(-1), groups = std::ssize(groups_);
  const auto* pixels = x.data<uint8_t>();
  if (layout.has_padding || of_x.is_signed() || groups_[0].segment_length % 4 != 0)
    pixels = layout.padded(pixels, of_x.is_signed(), images, channels, of_x.unsigned_zero());
  simd::byte_gemm_batch(groups, [&](int64_t group) {
    const int64_t first = group * groups_[group].columns;
    return simd::ByteGemm{.a = {pixels + group * (channels / groups), images * std::ssize(layout.origins), channels,
                                joins_taps_ ? layout.rows_of_taps : layout.taps, layout.origins, layout.size},
                          .b = &groups_[group],
                          .sink = sink,
                          .first_column = first,
                          .a_zero = of_x.unsigned_zero(),
                          .column_zeros = zero_points_.data() + first,
                          .bias = bias != nullptr ? bias + first : nullptr};
  });
}

void ByteFilters::convolve_each_channel(const simd::PixelLayout& layout, const Tensor& x, ByteScale of_x,
                                        const int32_t* bias, const simd::SumSink& sink) const {
  const int64_t images = x.dim(0), channels = x.dim(-1);
  thread_local simd::Scratch scratch;
  auto* offsets = scratch.get<int32_t>(channels);
  for (int64_t i = 0; i < channels; ++i)
    offsets[i] = static_cast<int32_t>((bias != nullptr ? bias[i] : 0) - int64_t{of_x.unsigned_zero()} * tap_sums_[i]);
  const uint8_t* pixels = layout.padded(x.data<uint8_t>(), of_x.is_signed(), images, channels, of_x.unsigned_zero());
  simd::slide(layout, {simd::ByteStencil::Fold::kWeightedSum, pixels, images, channels, taps_.data(), offsets, sink});
}

}  // namespace onnxscope
