#include "onnxscope/kernels/simd/special.h"

#include <cmath>

#include "onnxscope/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/special.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

// The sine of x + turn * pi, for a turn of 0 or a half. Pi is taken off in three parts, of which two multiply exactly.
HWY_INLINE Floats shifted_sine(Floats x, float turn) {
  const Ints half_turns = hn::NearestInt(polynomial(x, std::numbers::inv_pi_v<float>, turn));
  const Floats k = hn::ConvertTo(kFloats, half_turns) - splat(turn);
  Floats r = x;
  for (const float part : {3.140625F, 9.67502593994140625e-4F, 1.509957990978376e-7F})
    r = hn::NegMulAdd(k, splat(part), r);
  const Floats sine =
      r * polynomial(r * r, 1.F / 6227020800, -1.F / 39916800, 1.F / 362880, -1.F / 5040, 1.F / 120, -1.F / 6, 1.F);
  return hn::Xor(sine, hn::BitCast(kFloats, hn::ShiftLeft<31>(half_turns)));
}

void sine_or_cosine(bool cosine, const float* x, float* y, int64_t size) {
  constexpr float kLargestReduced = 4096;
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Floats angle = load(x + i, count);
    if (hn::AllTrue(kFloats, hn::Abs(angle) < splat(kLargestReduced))) {
      return store(shifted_sine(angle, cosine ? 0.5F : 0), y + i, count);
    }
    for (int64_t j = i; j < i + count; ++j) y[j] = cosine ? std::cos(x[j]) : std::sin(x[j]);
  });
}

HWY_INLINE Floats expm1_of_negative(Floats x) {
  const Floats near = x * polynomial(x, 1.F / 5040, 1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1.F);
  return hn::IfThenElse(x > splat(-0.35F), near, exp_of_negative(x) - splat(1));
}

// log(1 + u) is 2 atanh(u / (2 + u)).
HWY_INLINE Floats softplus(Floats x) {
  const Floats u = exp_of_negative(hn::Neg(hn::Abs(x)));
  const Floats s = u / (u + splat(2));
  const Floats series = polynomial(s * s, 2.F / 13, 2.F / 11, 2.F / 9, 2.F / 7, 2.F / 5, 2.F / 3, 2.F);
  return hn::MulAdd(s, series, hn::IfThenZeroElse(x < splat(0), x));
}

// With n = (1 + e^x)^2 - 1, tanh(softplus(x)) is n / (n + 2).
HWY_INLINE Floats mish(Floats x) {
  const Floats e = exp(hn::Min(x, splat(20)));
  const Floats n = e * (e + splat(2));
  return x * (n / (n + splat(2)));
}

}  // namespace

void special(Special kind, float alpha, float beta, const float* from, float* to, int64_t size) {
  if (kind == Special::kSin || kind == Special::kCos) return sine_or_cosine(kind == Special::kCos, from, to, size);
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Floats x = load(from + i, count);
    if (kind == Special::kSoftplus) return store(softplus(x), to + i, count);
    if (kind == Special::kMish) return store(mish(x), to + i, count);
    store(splat(beta) * hn::IfThenElse(x < splat(0), splat(alpha) * expm1_of_negative(x), x), to + i, count);
  });
}

void select32(const uint8_t* mask, const void* yes, int64_t yes_step, const void* no, int64_t no_step, void* y,
              int64_t size) {
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const auto side = [&](const void* data, int64_t step) ONNXSCOPE_LAMBDA {
      const auto* elements = static_cast<const int32_t*>(data);
      return step == 0 ? splat_int(*elements) : load(kInts, elements + i, count);
    };
    const Ints flags = hn::PromoteTo(kInts, load(hn::Rebind<uint8_t, hn::ScalableTag<int32_t>>(), mask + i, count));
    store(hn::IfThenElse(flags == splat_int(0), side(no, no_step), side(yes, yes_step)), kInts,
          static_cast<int32_t*>(y) + i, count);
  });
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(special);
HWY_EXPORT(select32);

void special(Special kind, float alpha, float beta, const float* x, float* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(special)(kind, alpha, beta, x, y, size);
}

void select32(const uint8_t* mask, const void* yes, int64_t yes_step, const void* no, int64_t no_step, void* y,
              int64_t size) {
  HWY_DYNAMIC_DISPATCH(select32)(mask, yes, yes_step, no, no_step, y, size);
}

}  // namespace onnxscope::simd
#endif
