#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

// Of Resize and Upsample, in every form that they have had.
struct ResizeAttributes {
  enum class Mode { kNearest, kLinear, kCubic };
  enum class Coordinates {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kCropAndResize,
    kHalfPixelForNearest,
  };
  enum class Rounding { kHalfDown, kHalfUp, kFloor, kCeil, kFloorWhenGrowing };
  enum class Aspect { kStretch, kNotLarger, kNotSmaller };

  static constexpr int kRoiInput = 1;
  static constexpr int kSizesInput = 3;

  ResizeAttributes(const Attributes& attributes, const Node& node);

  // The axes that roi, scales and sizes refer to.
  std::vector<int64_t> axes_for(int64_t rank) const;
  // The one scale of all axes where the aspect ratio is kept, from each axis' own.
  float common_scale(std::span<const float> ratios) const;

  Mode mode = Mode::kNearest;
  Coordinates coordinates = Coordinates::kAsymmetric;
  Rounding rounding = Rounding::kFloorWhenGrowing;
  Aspect aspect = Aspect::kStretch;
  float cubic_a;
  float extrapolation;
  bool exclude_outside;
  bool antialias;
  std::vector<int64_t> axes;
  int scales_input = 1;
  std::vector<float> scales;  // where they are an attribute
};

}  // namespace onnxscope
