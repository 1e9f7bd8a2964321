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

struct Col2ImAttributes {
  explicit Col2ImAttributes(const Attributes& attributes);

  // With each list checked, or given its default, for that many axes.
  Col2ImAttributes filled(size_t axes) const;
  // How many blocks of that size fit along an axis.
  Dim blocks(size_t axis, const Dim& image, const Dim& block) const;

  std::vector<int64_t> strides, dilations, pads;
};

}  // namespace onnxscope
