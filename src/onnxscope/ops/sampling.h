#pragma once

#include <cstdint>
#include <vector>

#include "onnxscope/graph/attributes.h"
#include "onnxscope/graph/dim.h"

namespace onnxscope {

struct GridSampleAttributes {
  enum class Padding { kZeros, kBorder, kReflection };

  explicit GridSampleAttributes(const Attributes& attributes);

  int taps;  // along each axis: 1 for nearest, 2 for linear, 4 for cubic
  Padding padding;
  bool align_corners;
};

// With each list filled out for `axes` spatial axes.
struct Col2ImAttributes {
  Col2ImAttributes(const Attributes& attributes, size_t axes);

  // How many blocks of that size fit along an axis.
  Dim blocks(size_t axis, const Dim& image, const Dim& block) const;

  std::vector<int64_t> strides, dilations, pads;
};

}  // namespace onnxscope
