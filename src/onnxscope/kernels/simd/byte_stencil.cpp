#include "onnxscope/kernels/simd/byte_stencil.h"

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/targets.h"
#include "onnxscope/parallel/parallel_for.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/byte_stencil.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

using Fold = ByteStencil::Fold;

constexpr int kPixelsAtOnce = 8;
constexpr int64_t kChannelsAtOnce = 256;

// A byte's lane has zeros in its upper half, so the upper half of a weight's does not count.
template <Fold kFold>
HWY_NOINLINE void fold_pixels(const PixelLayout& layout, const ByteStencil& stencil, Window window, int32_t* sums) {
  const int64_t channels = stencil.channels, per_image = std::ssize(layout.origins);
  const uint8_t* pixels[kPixelsAtOnce];
  for (int p = 0; p < kPixelsAtOnce; ++p) {
    const int64_t pixel = window.row + std::min<int64_t>(p, window.rows - 1);
    pixels[p] = stencil.x + (pixel / per_image * layout.size + layout.origins[pixel % per_image]) * channels;
  }
  for (int64_t channel = window.column; channel < window.column + window.columns; channel += kLanes, sums += kLanes) {
    Ints values[kPixelsAtOnce];
    ONNXSCOPE_UNROLL for (Ints& value : values) value = splat_int(0);
    int64_t weight_place = channel;
    for (const int64_t tap : layout.taps) {
      const Ints weights = kFold == Fold::kWeightedSum ? load_ints(stencil.weights + weight_place) : splat_int(0);
      weight_place += channels;
      ONNXSCOPE_UNROLL
      for (int p = 0; p < kPixelsAtOnce; ++p) {
        const Ints x = load_bytes(pixels[p] + tap * channels + channel);
        values[p] = kFold == Fold::kWeightedSum ? add_pair_products(x, weights, values[p])
                    : kFold == Fold::kSum       ? values[p] + x
                                                : hn::Max(values[p], x);
      }
    }
    ONNXSCOPE_UNROLL
    for (int p = 0; p < kPixelsAtOnce; ++p)
      store_ints(values[p] + load_ints(stencil.offsets + channel), sums + p * kChannelsAtOnce);
  }
}

}  // namespace

void slide_over_pixels(const PixelLayout& layout, const ByteStencil& stencil, int64_t begin, int64_t end) {
  const auto fold = stencil.fold == Fold::kWeightedSum ? fold_pixels<Fold::kWeightedSum>
                    : stencil.fold == Fold::kSum       ? fold_pixels<Fold::kSum>
                                                       : fold_pixels<Fold::kMaximum>;
  alignas(64) int32_t sums[kPixelsAtOnce * kChannelsAtOnce];
  for (int64_t pixel = begin; pixel < end; pixel += kPixelsAtOnce) {
    for (int64_t channel = 0; channel < stencil.channels; channel += kChannelsAtOnce) {
      const Window window{pixel, std::min<int64_t>(kPixelsAtOnce, end - pixel), channel,
                          std::min(kChannelsAtOnce, stencil.channels - channel)};
      fold(layout, stencil, window, sums);
      simd::finish_sums(sums, kChannelsAtOnce, window, stencil.sink);
    }
  }
}

// A few pixels at a time, so that the cache keeps them for all of the channels.
void sum_pixels(const uint8_t* x, bool is_signed, int64_t pixels, int64_t stride, std::span<int64_t> totals) {
  constexpr int64_t kSummedAtOnce = 64;
  std::ranges::fill(totals, 0);
  for (int64_t first = 0; first < pixels; first += kSummedAtOnce) {
    const int64_t end = std::min(first + kSummedAtOnce, pixels);
    for_vectors(std::ssize(totals), [&](int64_t channel, int64_t count) ONNXSCOPE_LAMBDA {
      Ints sums = splat_int(0);
      for (int64_t pixel = first; pixel < end; ++pixel)
        sums += load_bytes(x + pixel * stride + channel, count) ^ splat_int(is_signed ? 128 : 0);
      int32_t by_lane[kLanes];
      store_ints(sums, by_lane);
      for (int64_t lane = 0; lane < count; ++lane) totals[channel + lane] += by_lane[lane];
    });
  }
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(slide_over_pixels);
HWY_EXPORT(sum_pixels);

void sum_pixels(const uint8_t* x, bool is_signed, int64_t pixels, int64_t stride, std::span<int64_t> totals) {
  HWY_DYNAMIC_DISPATCH(sum_pixels)(x, is_signed, pixels, stride, totals);
}

void slide(const PixelLayout& layout, const ByteStencil& stencil) {
  constexpr int64_t kTapsPerThread = 128 * 1024;
  const int64_t grain =
      round_up(ceil_div(kTapsPerThread, checked_mul(stencil.channels, std::ssize(layout.taps)) + 1), 8);
  parallel_for("byte stencil", stencil.images * std::ssize(layout.origins), grain, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(slide_over_pixels)(layout, stencil, begin, end);
  });
}

}  // namespace onnxscope::simd
#endif
