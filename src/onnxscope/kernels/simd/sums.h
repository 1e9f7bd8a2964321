#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/gemm_block.h"

// What becomes of the 32-bit sums of a product or a stencil of bytes, while they are in the nearest cache.
namespace onnxscope::simd {

// Makes a byte of a number that is in steps of the output's scale: round(clamp(number, low, high)) + zero_point.
struct Rounding {
  float low, high;  // whole numbers
  int32_t zero_point;
};

struct ToIntegers {
  int32_t* y;
};

struct ToFloats {
  float* y;
  const float* residual = nullptr;  // laid out like y
  Activation activation;
};

struct ToBytes {
  // Another tensor of bytes, laid out like y. It is added to the rounded result, and the sum is rounded again.
  struct Addend {
    const uint8_t* data;
    bool is_signed;
    int32_t zero_point;
    float own_scale, scale;  // of the result and of the addend, in steps of the sum's
    Rounding rounding;
  };

  uint8_t* y;
  Rounding rounding;
  std::optional<Addend> addend;
};

// Unless it stays an integer, a sum first becomes sum * row_scale * scale + shift.
struct SumSink {
  std::variant<ToIntegers, ToFloats, ToBytes> result;
  int64_t stride;                     // of the result's rows
  const float* scales = nullptr;      // one for each column; a vector's worth past the last must be readable
  const float* shifts = nullptr;      // likewise
  const float* row_scales = nullptr;  // null stands for one
};

// The sums of a window of the result. Their rows are whole vectors, `stride` apart.
void finish_sums(const int32_t* sums, int64_t stride, Window window, const SumSink& sink);

// From bytes of one scale and zero point to bytes of another, with the roundings of DequantizeLinear and
// QuantizeLinear.
struct Rescaling {
  bool is_signed;
  int32_t zero_point;
  float scale, new_scale;
  Rounding rounding;
};

void rescale_bytes(const uint8_t* x, const Rescaling& rescaling, uint8_t* y, int64_t size);

}  // namespace onnxscope::simd
