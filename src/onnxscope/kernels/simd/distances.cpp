#include "onnxscope/kernels/simd/distances.h"

#include <algorithm>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/distances.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {

// To the first `count` points of one panel.
void distances_to_panel(const float* x, int64_t rows, int64_t dimensions, const float* panel, int64_t count, float* y,
                        int64_t y_stride) {
  constexpr int64_t kSums = std::min<int64_t>(8, PackedPoints::kPanel / kLanes);
  for (int64_t row = 0; row < rows; ++row, x += dimensions, y += y_stride) {
    for (int64_t first = 0; first < count; first += kSums * kLanes) {
      Floats sums[kSums];
      ONNXSCOPE_UNROLL
      for (Floats& sum : sums) sum = splat(0);
      for (int64_t d = 0; d < dimensions; ++d) {
        const Floats coordinate = splat(x[d]);
        ONNXSCOPE_UNROLL
        for (int64_t i = 0; i < kSums; ++i) {
          const Floats difference = coordinate - load(panel + d * PackedPoints::kPanel + first + i * kLanes);
          sums[i] = hn::MulAdd(difference, difference, sums[i]);
        }
      }
      ONNXSCOPE_UNROLL
      for (int64_t i = 0; i < kSums; ++i) {
        const int64_t at = first + i * kLanes;
        if (at < count) store(sums[i], y + at, std::min(kLanes, count - at));
      }
    }
  }
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(distances_to_panel);

PackedPoints::PackedPoints(const float* points, int64_t count, int64_t dimensions)
    : panels_(checked_product({{round_up(count, kPanel), dimensions, sizeof(float)}})), dimensions_(dimensions) {
  auto* packed = panels_.as<float>();
  for (int64_t first = 0; first < count; first += kPanel) {
    for (int64_t d = 0; d < dimensions; ++d) {
      for (int64_t i = first; i < first + kPanel; ++i) *packed++ = i < count ? points[i * dimensions + d] : 0;
    }
  }
}

void PackedPoints::squared_distances(const float* x, int64_t rows, int64_t begin, int64_t end, float* y,
                                     int64_t y_stride) const {
  for (int64_t first = begin; first < end; first += kPanel) {
    const float* panel = panels_.as<float>() + first * dimensions_;
    const int64_t count = std::min(kPanel, end - first);
    HWY_DYNAMIC_DISPATCH(distances_to_panel)(x, rows, dimensions_, panel, count, y + first, y_stride);
  }
}

}  // namespace onnxscope::simd
#endif
