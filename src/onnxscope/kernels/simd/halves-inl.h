// Loads of 16-bit floats, widened to whole lanes.
#if defined(ONNXSCOPE_SIMD_HALVES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXSCOPE_SIMD_HALVES_INL
#undef ONNXSCOPE_SIMD_HALVES_INL
#else
#define ONNXSCOPE_SIMD_HALVES_INL
#endif

#include "onnxscope/kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {

inline constexpr hn::Rebind<uint16_t, hn::ScalableTag<float>> kHalves;
inline constexpr int32_t kInfinityBits = 0x7f800000;
inline constexpr int32_t kDroppedBits = 13;  // of the mantissa, in float16

HWY_INLINE Floats load_bfloat16(const uint16_t* from, int64_t count) {
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kInts, load(kHalves, from, count))));
}

// The portable targets' own conversion does not keep infinities, so there it works on the bits.
HWY_INLINE Floats load_float16(const uint16_t* from, int64_t count) {
  if constexpr (kIsX86) {
    const hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> halves;
    return hn::PromoteTo(kFloats, hn::BitCast(halves, load(kHalves, from, count)));
  }
  const Ints half = hn::PromoteTo(kInts, load(kHalves, from, count));
  const Ints magnitude = half & splat_int(0x7fff);
  const Floats finite = hn::BitCast(kFloats, hn::ShiftLeft<kDroppedBits>(magnitude)) * splat(0x1p112F);
  const Ints special = hn::IfThenElseZero(magnitude > splat_int(0x7bff), splat_int(kInfinityBits));
  return hn::BitCast(kFloats, hn::BitCast(kInts, finite) | special | hn::ShiftLeft<16>(half ^ magnitude));
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
