// What all vector code shares. Like every -inl.h file, it is compiled once per target, so its guard toggles.
#if defined(ONNXSCOPE_SIMD_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXSCOPE_SIMD_LANES_INL
#undef ONNXSCOPE_SIMD_LANES_INL
#else
#define ONNXSCOPE_SIMD_LANES_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "onnxscope/kernels/simd/elementwise.h"

// A loop over an array of vectors must be unrolled for the array to live in registers.
#define ONNXSCOPE_UNROLL _Pragma("GCC unroll 16")
#define ONNXSCOPE_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<int32_t> kInts;
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<int32_t>>;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);
inline constexpr int kRegisters = HWY_TARGET == HWY_AVX2 ? 16 : 32;
// A matrix product's tile is six rows of this many vectors. With a row of operands, that fills the registers.
inline constexpr int kPanelVectors = kRegisters / 8;
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr bool kIsX86 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Ints splat_int(int32_t value) { return hn::Set(kInts, value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Floats vector, float* to) { hn::StoreU(vector, kFloats, to); }
HWY_INLINE float read_unaligned(const void* from) {
  float value = 0;
  std::memcpy(&value, from, sizeof value);
  return value;
}
HWY_INLINE float sum_lanes(Floats vector) { return hn::GetLane(hn::SumOfLanes(kFloats, vector)); }

// The first `count` lanes, for a count of at most kLanes; the others are zero.
template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const T* from, int64_t count) {
  if (count == kLanes) return hn::LoadU(tag, from);
  if constexpr (kIsX86 && sizeof(T) == 4) {
    return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
  } else {
    T lanes[kLanes] = {};
    std::memcpy(lanes, from, count * sizeof(T));
    return hn::LoadU(tag, lanes);
  }
}

template <class Tag, class T>
HWY_INLINE void store(hn::Vec<Tag> vector, Tag tag, T* to, int64_t count) {
  if (count == kLanes) return hn::StoreU(vector, tag, to);
  if constexpr (kIsX86 && sizeof(T) == 4) {
    hn::BlendedStore(vector, hn::FirstN(tag, count), tag, to);
  } else {
    T lanes[kLanes];
    hn::StoreU(vector, tag, lanes);
    std::memcpy(to, lanes, count * sizeof(T));
  }
}

HWY_INLINE Floats load(const float* from, int64_t count) { return load(kFloats, from, count); }
HWY_INLINE void store(Floats vector, float* to, int64_t count) { store(vector, kFloats, to, count); }

// Calls `step(index, count)` along `size` elements. The count is the constant kLanes for all but the last few.
template <class Step>
HWY_INLINE void for_vectors(int64_t size, const Step& step) {
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) step(i, kLanes);
  if (i < size) step(i, (size - i) % kLanes);
}

// Highest power first.
template <class... Lower>
HWY_INLINE Floats polynomial(Floats x, float highest, Lower... lower) {
  Floats sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat(lower))), ...);
  return sum;
}

// Each lane of `a` and `b` holds two int16. Adds both of their products to the lane of `sum`.
HWY_INLINE Ints add_pair_products(Ints a, Ints b, Ints sum) {
#if HWY_TARGET == HWY_AVX3
  return sum + Ints{_mm512_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_AVX2
  return sum + Ints{_mm256_madd_epi16(a.raw, b.raw)};
#else
  const Ints lower = hn::Mul(hn::ShiftRight<16>(hn::ShiftLeft<16>(a)), hn::ShiftRight<16>(hn::ShiftLeft<16>(b)));
  return sum + lower + hn::Mul(hn::ShiftRight<16>(a), hn::ShiftRight<16>(b));
#endif
}

// The portable targets' own Round is off for the float just below one half.
HWY_INLINE Floats round_to_even(Floats x) {
  if constexpr (HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128) return hn::Round(x);
  const Floats whole = splat(0x1p23F);
  return hn::IfThenElse(hn::Abs(x) < whole, hn::CopySign(hn::Abs(x) + whole - whole, x), x);
}

// These let a NaN through, as x86 does with its second operand.
HWY_INLINE Floats at_least(Floats x, Floats low) { return kIsX86 ? hn::Max(low, x) : hn::IfThenElse(x < low, low, x); }
HWY_INLINE Floats at_most(Floats x, Floats high) {
  return kIsX86 ? hn::Min(high, x) : hn::IfThenElse(x > high, high, x);
}
HWY_INLINE Floats clamp(Floats x, Floats low, Floats high) { return at_most(at_least(x, low), high); }

// The activations that are cheap enough to apply in registers. The others take a second pass, over cached data.
struct Bounds {
  float low = -kInfinity, high = kInfinity;
};

HWY_INLINE bool is_clamp(Activation activation) { return activation.kind <= Unary::kClip; }
HWY_INLINE Floats clamp(Floats x, Bounds bounds) { return clamp(x, splat(bounds.low), splat(bounds.high)); }

HWY_INLINE Bounds bounds_of(Activation activation) {
  if (activation.kind == Unary::kClip) return {activation.alpha, activation.beta};
  return activation.kind == Unary::kRelu ? Bounds{.low = 0} : Bounds{};
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
