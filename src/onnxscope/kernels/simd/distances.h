#pragma once

#include <cstdint>

#include "onnxscope/base/bytes.h"

namespace onnxscope::simd {

// Points to measure distances to, in panels that hold one coordinate of kPanel points after another.
class PackedPoints {
 public:
  static constexpr int64_t kPanel = 64;

  PackedPoints() = default;
  PackedPoints(const float* points, int64_t count, int64_t dimensions);

  // y[i * y_stride + j] = the squared distance from row i of x to point j, for the points [begin, end), where `begin`
  // starts a panel. It runs on the calling thread. The differences are taken one by one, because the expansion into
  // a matrix product cancels for points that lie far from the origin.
  void squared_distances(const float* x, int64_t rows, int64_t begin, int64_t end, float* y, int64_t y_stride) const;

 private:
  Buffer panels_;
  int64_t dimensions_ = 0;
};

}  // namespace onnxscope::simd
