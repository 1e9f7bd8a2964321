#pragma once

#include <algorithm>
#include <cstdint>

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

// 0, 1, 2 and so on.
Shape first_axes(size_t count);

// The axes whose sizes a Shape node gives.
class ShapeWindow {
 public:
  explicit ShapeWindow(const Attributes& attributes)
      : start_(attributes.integer("start", 0)), end_(attributes.integer("end", INT64_MAX)) {}

  int64_t first(int64_t rank) const { return clamped(start_, rank); }
  int64_t count(int64_t rank) const { return std::max<int64_t>(clamped(end_, rank) - first(rank), 0); }

 private:
  static int64_t clamped(int64_t axis, int64_t rank) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  }

  int64_t start_, end_;
};

}  // namespace onnxscope
