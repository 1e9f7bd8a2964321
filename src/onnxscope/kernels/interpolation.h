#pragma once

#include <cmath>

// The weight of a sample at a distance from the point that is wanted.
namespace onnxscope {

inline float linear_weight(float distance) { return std::fmax(1 - std::abs(distance), 0); }

// Keys' cubic convolution, whose slope at a distance of 1 is `a`.
inline float cubic_weight(float distance, float a) {
  const float x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

}  // namespace onnxscope
