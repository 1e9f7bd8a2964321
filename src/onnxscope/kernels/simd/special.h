#pragma once

#include <cstdint>

// Elementwise work that is never fused into a product. It runs on the calling thread, and `y` may be an input.
namespace onnxscope::simd {

enum class Special : uint8_t {
  kSin,
  kCos,
  kSelu,  // beta * (x < 0 ? alpha * expm1(x) : x)
  kSoftplus,
  kMish,
};

void special(Special kind, float alpha, float beta, const float* x, float* y, int64_t size);

// y = mask ? yes : no, for elements of any 4-byte type. A side whose step is 0, and not 1, is one element.
void select32(const uint8_t* mask, const void* yes, int64_t yes_step, const void* no, int64_t no_step, void* y,
              int64_t size);

}  // namespace onnxscope::simd
