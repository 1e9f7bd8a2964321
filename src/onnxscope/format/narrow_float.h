#pragma once

#include <bit>
#include <cstdint>

#include "onnxscope/format/data_type.h"

namespace onnxscope {

// The floating-point types of 16 bits or fewer. A value's code is in the low bits of a uint16_t.
bool is_narrow_float(DataType type);

float decode_narrow_float(DataType type, uint16_t code);

// Rounds to the nearest value, and to the even one at a tie. What is too large becomes the largest finite value if
// `saturate` is set, and otherwise infinity, or NaN where the type has no infinity. Types with neither always saturate.
uint16_t encode_narrow_float(DataType type, double value, bool saturate = false);

// Float8E8M0 holds only powers of two, and Cast lets the model choose which neighbour. Nearest goes up at a tie.
enum class ExponentRounding { kUp, kDown, kNearest };
uint8_t encode_float8_e8m0(double value, ExponentRounding rounding, bool saturate);

// The same conversions for the two common types, quick enough for a loop over a tensor.

inline float bfloat16_to_float(uint16_t code) { return std::bit_cast<float>(uint32_t{code} << 16); }

inline uint16_t float_to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return (bits >> 16 & 0x8000) | 0x7fc0;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline float float16_to_float(uint16_t code) {
  const uint32_t sign = (code & 0x8000U) << 16;
  const uint32_t magnitude = code & 0x7fffU;
  if (magnitude >= 0x7c00) return std::bit_cast<float>(sign | 0x7f800000 | magnitude << 13);
  if (magnitude >= 0x400) return std::bit_cast<float>(sign | ((magnitude << 13) + (112U << 23)));
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
}

inline uint16_t float_to_float16(float value) {
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  const uint32_t magnitude = std::bit_cast<uint32_t>(value) & 0x7fffffff;
  if (magnitude >= 143U << 23) return sign | (magnitude > 0x7f800000 ? 0x7e00 : 0x7c00);
  if (magnitude >= 113U << 23) return sign | (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Beside 0.5, a float's last place is float16's smallest subnormal, so the addition does the rounding.
  return sign | (std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7ff);
}

}  // namespace onnxscope
