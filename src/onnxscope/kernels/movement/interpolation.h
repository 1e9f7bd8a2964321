#pragma once

#include <cmath>
#include <cstdint>

namespace onnxscope {

// One term of a weighted sum of pixels.
struct Tap {
  int64_t index;
  float weight;
};

// The weight of a pixel at a distance from the point that is wanted.
inline float linear_weight(float distance) { return std::fmax(1 - std::abs(distance), 0); }

// Keys' cubic convolution, whose slope at a distance of 1 is `a`.
inline float cubic_weight(float distance, float a) {
  const float x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

}  // namespace onnxscope
