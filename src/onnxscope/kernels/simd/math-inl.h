// Elementary functions of a vector. The polynomials are minimax fits, good to about 1e-7.
#if defined(ONNXSCOPE_SIMD_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXSCOPE_SIMD_MATH_INL
#undef ONNXSCOPE_SIMD_MATH_INL
#else
#define ONNXSCOPE_SIMD_MATH_INL
#endif

#include <limits>
#include <numbers>

#include "onnxscope/kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {

// Takes the exponent as a float stores it, 127 too large. Bits above the ninth are ignored.
HWY_INLINE Floats power_of_two(Ints biased) { return hn::BitCast(kFloats, hn::ShiftLeft<23>(biased)); }

// exp(x) is the result times power_of_two(exponent).
HWY_INLINE Floats exp_mantissa(Floats x, Ints& exponent) {
  const Floats rounder = splat(0x1.8p23F + 127);  // adding it leaves the nearest integer in the low bits
  const Floats shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), rounder);
  exponent = hn::BitCast(kInts, shifted);
  const Floats whole = shifted - rounder;
  const Floats rest = hn::MulAdd(whole, splat(2.12194440e-4F), hn::MulAdd(whole, splat(-0.693359375F), x));
  return polynomial(rest, 0.00138146171F, 0.00836871941F, 0.041668388F, 0.166665206F, 0.499999934F, 1.F, 1.F);
}

HWY_INLINE Floats exp(Floats x) {
  Ints exponent;
  const Floats mantissa = exp_mantissa(clamp(x, splat(-105), splat(89)), exponent);
  const Ints twice_biased = exponent + splat_int(127), half = hn::ShiftRight<1>(twice_biased);
  return mantissa * power_of_two(half) * power_of_two(twice_biased - half);  // two factors reach the subnormals
}

// For x <= 0. Gives zero in place of the subnormals, which are slow to compute with.
HWY_INLINE Floats exp_of_negative(Floats x) {
  Ints exponent;
  const Floats mantissa = exp_mantissa(x, exponent);
  return hn::IfThenZeroElse(x < splat(-87.3365F), mantissa * power_of_two(exponent));
}

HWY_INLINE Floats log(Floats x) {
  const auto subnormal = x < splat(std::numeric_limits<float>::min());
  const Ints bits = hn::BitCast(kInts, hn::IfThenElse(subnormal, x * splat(0x1p23F), x));
  const Ints exponent = hn::ShiftRight<23>(bits - hn::BitCast(kInts, splat(std::numbers::sqrt2_v<float> / 2)));
  const Floats mantissa = hn::BitCast(kFloats, bits - hn::ShiftLeft<23>(exponent));
  const Floats s = (mantissa - splat(1)) / (mantissa + splat(1));
  const Floats series = s * polynomial(s * s, 2.F / 9, 2.F / 7, 2.F / 5, 2.F / 3, 2.F);  // of 2 atanh(s)
  const Floats power = hn::ConvertTo(kFloats, exponent) - hn::IfThenElseZero(subnormal, splat(23));
  const Floats finite = hn::MulAdd(power, splat(std::numbers::ln2_v<float>), series);
  const Floats special =
      hn::IfThenElse(x == splat(0), splat(-kInfinity), hn::IfThenElse(x < splat(0), hn::NaN(kFloats), x));
  return hn::IfThenElse(hn::And(x > splat(0), x < splat(kInfinity)), finite, special);
}

// factor * sigmoid(x). At the upper bound the exponential is infinite.
HWY_INLINE Floats gated(Floats factor, Floats x) {
  Ints exponent;
  const Floats mantissa = exp_mantissa(clamp(hn::Neg(x), splat(-87), splat(88.5F)), exponent);
  return factor / hn::MulAdd(mantissa, power_of_two(exponent), splat(1));
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats small = exp_of_negative(splat(-2) * size);
  const Floats far = hn::CopySignToAbs((splat(1) - small) / (splat(1) + small), x);
  const Floats near = x * polynomial(x * x, 0.0171510853F, -0.052994136F, 0.133249056F, -0.333330757F, 1.F);
  return hn::IfThenElse(size < splat(0.5F), near, far);
}

// For x >= 0. Past 4 it is less than half an ulp of 1, and given as zero.
HWY_INLINE Floats erfc_of_positive(Floats x) {
  const Floats log_erfc = x * polynomial(x, -1.33634743e-05F, 0.000159939377F, -0.000559064086F, -0.00128068266F,
                                         0.0201958862F, -0.103175767F, -0.636549482F, -1.12838316F);
  Ints exponent;
  const Floats mantissa = exp_mantissa(log_erfc, exponent);
  return hn::IfThenZeroElse(x > splat(4), mantissa * power_of_two(exponent));
}

HWY_INLINE Floats erf(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats near = x * polynomial(x * x, 0.00416703135F, -0.0263695363F, 0.112740647F, -0.376119671F, 1.12837909F);
  return hn::IfThenElse(size < splat(0.75F), near, hn::CopySignToAbs(splat(1) - erfc_of_positive(size), x));
}

HWY_INLINE Floats gelu(Floats x) {
  const Floats tail = splat(0.5F) * erfc_of_positive(hn::Abs(x) * splat(std::numbers::sqrt2_v<float> / 2));
  return x * hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE Floats gelu_tanh(Floats x) {
  constexpr float kScale = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return gated(x, x * polynomial(x * x, kScale * 0.044715F, kScale));
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
