#pragma once

#include <cstdint>
#include <span>

#include "onnxscope/base/error.h"

namespace onnxscope {

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("{} + {} overflows 64 bits", a, b);
  return sum;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("{} * {} overflows 64 bits", a, b);
  return product;
}

// The number of elements in a shape.
inline int64_t checked_product(std::span<const int64_t> dims) {
  int64_t product = 1;
  for (const int64_t dim : dims) {
    require(dim >= 0, "a dimension is negative ({})", dim);
    product = checked_mul(product, dim);
  }
  return product;
}

// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace onnxscope
