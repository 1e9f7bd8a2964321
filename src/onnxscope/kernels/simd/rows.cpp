#include "onnxscope/kernels/simd/rows.h"

#include <algorithm>
#include <cmath>

#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/rows.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/math-inl.h"
#include "onnxscope/kernels/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

// Sums `term(index, count)`. Four sums hide the adder's latency, and blocks keep the rounding error of long rows small.
template <class Term>
HWY_INLINE float sum_terms(int64_t size, const Term& term) {
  constexpr int64_t kBlock = 4096;
  double total = 0;
  for (int64_t i = 0; i < size;) {
    const int64_t end = std::min(i + kBlock, size);
    Floats sums[4] = {splat(0), splat(0), splat(0), splat(0)};
    for (; i + 4 * kLanes <= end; i += 4 * kLanes) {
      ONNXSCOPE_UNROLL
      for (int v = 0; v < 4; ++v) sums[v] += term(i + v * kLanes, kLanes);
    }
    for (; i < end; i += kLanes) sums[0] += term(i, std::min(kLanes, end - i));
    total += sum_lanes(sums[0] + sums[1] + (sums[2] + sums[3]));
  }
  return static_cast<float>(total);
}

HWY_INLINE Floats first_lanes(Floats vector, int64_t count, float others) {
  return count == kLanes ? vector : hn::IfThenElse(hn::FirstN(kFloats, count), vector, splat(others));
}

// A NaN that the maximum drops still reaches the total.
HWY_INLINE void softmax_of_lanes(const float* x, float* y, int64_t size, int64_t stride, int64_t count) {
  Floats maximum = splat(-kInfinity), total = splat(0);
  for (int64_t i = 0; i < size; ++i) maximum = hn::Max(maximum, load(x + i * stride, count));
  for (int64_t i = 0; i < size; ++i) {
    const Floats power = exp_of_negative(load(x + i * stride, count) - maximum);
    store(power, y + i * stride, count);
    total += power;
  }
  const Floats factor = splat(1) / total;
  for (int64_t i = 0; i < size; ++i) store(load(y + i * stride, count) * factor, y + i * stride, count);
}

}  // namespace

float sum(const float* x, int64_t size) {
  return sum_terms(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA { return load(x + i, count); });
}

float dot(const float* a, const float* b, int64_t size) {
  return sum_terms(size,
                   [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA { return load(a + i, count) * load(b + i, count); });
}

Moments moments(const float* x, int64_t size) {
  const float mean = sum(x, size) / size;
  const float squares = sum_terms(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Floats deviation = first_lanes(load(x + i, count) - splat(mean), count, 0);
    return deviation * deviation;
  });
  return {mean, squares / size};
}

void accumulate(const float* x, double* totals, float* y, int64_t size) {
  int64_t i = 0;
#if HWY_HAVE_FLOAT64
  const hn::ScalableTag<double> wide;
  const hn::Rebind<float, hn::ScalableTag<double>> narrow;
  for (const int64_t lanes = hn::Lanes(wide); i + lanes <= size; i += lanes) {
    const auto sums = hn::LoadU(wide, totals + i) + hn::PromoteTo(wide, hn::LoadU(narrow, x + i));
    hn::StoreU(sums, wide, totals + i);
    hn::StoreU(hn::DemoteTo(narrow, sums), narrow, y + i);
  }
#endif
  for (; i < size; ++i) y[i] = static_cast<float>(totals[i] += x[i]);
}

Extremes extremes(const float* x, int64_t size) {
  Floats low = splat(kInfinity), high = splat(-kInfinity);
  auto nan = hn::FirstN(kFloats, 0);
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Floats vector = first_lanes(load(x + i, count), count, x[0]);
    low = hn::Min(low, vector);
    high = hn::Max(high, vector);
    nan = hn::Or(nan, hn::IsNaN(vector));
  });
  if (!hn::AllFalse(kFloats, nan)) return {NAN, NAN};
  return {hn::GetLane(hn::MinOfLanes(kFloats, low)), hn::GetLane(hn::MaxOfLanes(kFloats, high))};
}

float exp_below(const float* x, float maximum, float* y, int64_t size) {
  return sum_terms(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Floats power = exp_of_negative(load(x + i, count) - splat(maximum));
    if (y) store(power, y + i, count);
    return first_lanes(power, count, 0);
  });
}

void softmax_across(const float* x, float* y, int64_t size, int64_t inner, int64_t lines) {
  thread_local Scratch scratch;
  auto* upright = scratch.get<float>(size * kLanes);
  for_vectors(lines, [&](int64_t line, int64_t count) ONNXSCOPE_LAMBDA {
    if (inner > 1) return softmax_of_lanes(x + line, y + line, size, inner, count);
    transpose(x + line * size, size, count, size, upright, kLanes);
    softmax_of_lanes(upright, upright, size, kLanes, count);
    transpose(upright, kLanes, size, count, y + line * size, size);
  });
}

void normalize(const float* x, float mean, float factor, const float* scale, const float* bias, float* y,
               int64_t size) {
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    Floats vector = (load(x + i, count) - splat(mean)) * splat(factor);
    if (scale) vector *= load(scale + i, count);
    if (bias) vector += load(bias + i, count);
    store(vector, y + i, count);
  });
}

void fill_unless(const uint8_t* keep, float fill, float* x, int64_t size) {
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Ints kept = hn::PromoteTo(kInts, load(hn::Rebind<uint8_t, hn::ScalableTag<int32_t>>(), keep + i, count));
    store(hn::IfThenElse(hn::RebindMask(kFloats, kept == splat_int(0)), splat(fill), load(x + i, count)), x + i, count);
  });
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(sum);
HWY_EXPORT(dot);
HWY_EXPORT(moments);
HWY_EXPORT(accumulate);
HWY_EXPORT(extremes);
HWY_EXPORT(exp_below);
HWY_EXPORT(softmax_across);
HWY_EXPORT(normalize);
HWY_EXPORT(fill_unless);

float sum(const float* x, int64_t size) { return HWY_DYNAMIC_DISPATCH(sum)(x, size); }
float dot(const float* a, const float* b, int64_t size) { return HWY_DYNAMIC_DISPATCH(dot)(a, b, size); }
Moments moments(const float* x, int64_t size) { return HWY_DYNAMIC_DISPATCH(moments)(x, size); }
Extremes extremes(const float* x, int64_t size) { return HWY_DYNAMIC_DISPATCH(extremes)(x, size); }

void accumulate(const float* x, double* totals, float* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(accumulate)(x, totals, y, size);
}

float exp_below(const float* x, float maximum, float* y, int64_t size) {
  return HWY_DYNAMIC_DISPATCH(exp_below)(x, maximum, y, size);
}

void normalize(const float* x, float mean, float factor, const float* scale, const float* bias, float* y,
               int64_t size) {
  HWY_DYNAMIC_DISPATCH(normalize)(x, mean, factor, scale, bias, y, size);
}

void fill_unless(const uint8_t* keep, float fill, float* x, int64_t size) {
  HWY_DYNAMIC_DISPATCH(fill_unless)(keep, fill, x, size);
}

void softmax(const float* x, float* y, int64_t size) {
  const float total = exp_below(x, extremes(x, size).max, y, size);
  binary_right_scalar(Binary::kMul, y, 1 / total, y, size);
}

void softmax_across(const float* x, float* y, int64_t size, int64_t inner, int64_t lines) {
  HWY_DYNAMIC_DISPATCH(softmax_across)(x, y, size, inner, lines);
}

void log_softmax(const float* x, float* y, int64_t size) {
  if (size == 0) return;
  const float maximum = extremes(x, size).max;
  // The largest term is exactly 1, and would swallow the others where they are small.
  const int64_t top = std::min<int64_t>(std::find(x, x + size, maximum) - x, size - 1);
  const float others = exp_below(x, maximum, nullptr, top) + exp_below(x + top + 1, maximum, nullptr, size - top - 1);
  binary_right_scalar(Binary::kSub, x, maximum, y, size);
  binary_right_scalar(Binary::kSub, y, std::log1p(others), y, size);
}

Moments layer_norm(const float* x, const float* scale, const float* bias, float epsilon, float* y, int64_t size) {
  const Moments found = moments(x, size);
  normalize(x, found.mean, 1 / std::sqrt(found.variance + epsilon), scale, bias, y, size);
  return found;
}

float rms_norm(const float* x, const float* scale, const float* bias, float epsilon, float* y, int64_t size) {
  const float mean_square = dot(x, x, size) / size;
  normalize(x, 0, 1 / std::sqrt(mean_square + epsilon), scale, bias, y, size);
  return mean_square;
}

}  // namespace onnxscope::simd
#endif
