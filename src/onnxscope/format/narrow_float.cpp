#include "onnxscope/format/narrow_float.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {

constexpr float kQuietNan = std::numeric_limits<float>::quiet_NaN();

enum class Specials {
  kIeee,               // the top exponent holds infinity and NaN
  kNanIsAllOnes,       // no infinity
  kNanIsNegativeZero,  // no infinity, and one zero
  kNone,
};

struct FloatLayout {
  int exponent_bits, mantissa_bits, bias;
  Specials specials;

  int sign_bit() const { return 1 << (exponent_bits + mantissa_bits); }

  int largest_finite() const {
    if (specials == Specials::kIeee) return sign_bit() - (1 << mantissa_bits) - 1;
    return sign_bit() - (specials == Specials::kNanIsAllOnes ? 2 : 1);
  }

  int nan(int sign) const {
    if (specials == Specials::kIeee) return sign | (largest_finite() + 1) | 1 << (mantissa_bits - 1);
    if (specials == Specials::kNanIsAllOnes) return sign | (sign_bit() - 1);
    return specials == Specials::kNone ? sign ^ sign_bit() : sign_bit();  // a zero, where there is no NaN
  }

  int overflow(int sign, bool saturate) const {
    if (saturate || specials == Specials::kNone) return sign | largest_finite();
    return specials == Specials::kIeee ? sign | (largest_finite() + 1) : nan(sign);
  }
};

FloatLayout float_layout(DataType type) {
  switch (type) {
    case DataType::kFloat16: return {5, 10, 15, Specials::kIeee};
    case DataType::kBfloat16: return {8, 7, 127, Specials::kIeee};
    case DataType::kFloat8E4M3FN: return {4, 3, 7, Specials::kNanIsAllOnes};
    case DataType::kFloat8E4M3FNUZ: return {4, 3, 8, Specials::kNanIsNegativeZero};
    case DataType::kFloat8E5M2: return {5, 2, 15, Specials::kIeee};
    case DataType::kFloat8E5M2FNUZ: return {5, 2, 16, Specials::kNanIsNegativeZero};
    case DataType::kFloat6E2M3: return {2, 3, 1, Specials::kNone};
    case DataType::kFloat6E3M2: return {3, 2, 3, Specials::kNone};
    case DataType::kFloat4E2M1: return {2, 1, 1, Specials::kNone};
    default: fail("{} is not a narrow floating-point type", name_of(type));
  }
}

constexpr int kE8M0Bias = 127;
constexpr int kE8M0Nan = 255;

}  // namespace

bool is_narrow_float(DataType type) { return is_floating(type) && bit_width(type) <= 16; }

float decode_narrow_float(DataType type, uint16_t code) {
  if (type == DataType::kFloat8E8M0) return code == kE8M0Nan ? kQuietNan : std::ldexp(1.0F, code - kE8M0Bias);
  const FloatLayout layout = float_layout(type);
  if (layout.specials == Specials::kNanIsNegativeZero && code == layout.sign_bit()) return kQuietNan;
  const float sign = (code & layout.sign_bit()) != 0 ? -1.0F : 1.0F;
  const int magnitude = code & (layout.sign_bit() - 1);
  if (magnitude > layout.largest_finite()) {
    const bool infinite = layout.specials == Specials::kIeee && magnitude == layout.largest_finite() + 1;
    return std::copysign(infinite ? std::numeric_limits<float>::infinity() : kQuietNan, sign);
  }
  const int exponent = std::max(magnitude >> layout.mantissa_bits, 1);
  const int significand = magnitude - ((exponent - 1) << layout.mantissa_bits);
  return sign * std::ldexp(static_cast<float>(significand), exponent - layout.bias - layout.mantissa_bits);
}

uint16_t encode_narrow_float(DataType type, double value, bool saturate) {
  if (type == DataType::kFloat8E8M0) return encode_float8_e8m0(value, ExponentRounding::kNearest, saturate);
  const FloatLayout layout = float_layout(type);
  const int sign = std::signbit(value) ? layout.sign_bit() : 0;
  if (std::isnan(value)) return layout.nan(sign);
  if (std::isinf(value)) return layout.overflow(sign, saturate);
  const int exponent = std::max(std::ilogb(value), 1 - layout.bias);
  const int significand = std::lrint(std::ldexp(std::abs(value), layout.mantissa_bits - exponent));
  // A significand that was rounded up to two carries into the exponent.
  const int magnitude = ((exponent + layout.bias - 1) << layout.mantissa_bits) + significand;
  if (magnitude > layout.largest_finite()) return layout.overflow(sign, saturate);
  return magnitude == 0 && layout.specials == Specials::kNanIsNegativeZero ? 0 : sign | magnitude;
}

uint8_t encode_float8_e8m0(double value, ExponentRounding rounding, bool saturate) {
  if (std::isnan(value)) return kE8M0Nan;
  if (std::isinf(value)) return saturate ? kE8M0Nan - 1 : kE8M0Nan;
  if (value == 0) return saturate ? 0 : kE8M0Nan;
  const int exponent = std::ilogb(value);
  const double significand = std::ldexp(std::abs(value), -exponent);
  const bool up = rounding == ExponentRounding::kUp ? significand > 1
                                                    : rounding == ExponentRounding::kNearest && significand >= 1.5;
  return std::clamp(exponent + kE8M0Bias + (up ? 1 : 0), 0, saturate ? kE8M0Nan - 1 : kE8M0Nan);
}

}  // namespace onnxscope
