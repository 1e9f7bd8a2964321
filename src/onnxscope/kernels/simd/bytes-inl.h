// Vectors of bytes: the dot product of each instruction set, and bytes to and from whole lanes.
#if defined(ONNXSCOPE_SIMD_BYTES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXSCOPE_SIMD_BYTES_INL
#undef ONNXSCOPE_SIMD_BYTES_INL
#else
#define ONNXSCOPE_SIMD_BYTES_INL
#endif

#include "onnxscope/base/os/instructions.h"
#include "onnxscope/kernels/simd/lanes-inl.h"

#if HWY_TARGET == HWY_NEON
// Assemblers do not agree on how to allow an extension for one line, so sdot is given as its word. These symbols turn
// the names of its registers into their numbers.
asm(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    ".set .Lv\\n, \\n\n"
    ".endr");
#endif

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {

// A quad is the four bytes of one lane. They are neighbours along the axis that a product sums over.
using Quad = int32_t;

// Arm multiplies signed bytes only, so there an unsigned one counts as this much less.
inline constexpr int32_t kUnsignedShortfall = HWY_TARGET == HWY_NEON ? 128 : 0;

inline bool has_dot_instruction() {
  using enum InstructionSet;
  if constexpr (kIsX86) return has_instructions(HWY_TARGET == HWY_AVX3 ? kAvx512Vnni : kAvxVnni);
  return HWY_TARGET == HWY_NEON && has_instructions(kNeonDot);
}

HWY_INLINE Ints load_ints(const int32_t* from) { return hn::LoadU(kInts, from); }
HWY_INLINE void store_ints(Ints vector, int32_t* to) { hn::StoreU(vector, kInts, to); }

HWY_INLINE Ints splat_quad(const void* from) {
  Quad quad = 0;
  std::memcpy(&quad, from, sizeof quad);
  return splat_int(quad);
}

// Adds to each lane of `sum` the four products of its bytes in `plain`, which are unsigned, and `sided`, which are
// signed. On Arm both are signed. x86 without the instruction adds two products in 16 bits, where they must fit.
// The instructions are written as assembly, so that one compilation serves processors with them and without.
template <bool kByInstruction>
HWY_INLINE Ints add_quad_products(Ints plain, Ints sided, Ints sum) {
#if HWY_TARGET == HWY_AVX3
  if (!kByInstruction) return add_pair_products({_mm512_maddubs_epi16(plain.raw, sided.raw)}, splat_int(0x10001), sum);
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(plain.raw), "v"(sided.raw));
#elif HWY_TARGET == HWY_AVX2
  if (!kByInstruction) return add_pair_products({_mm256_maddubs_epi16(plain.raw, sided.raw)}, splat_int(0x10001), sum);
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(plain.raw), "x"(sided.raw));
#elif HWY_TARGET == HWY_NEON
  if (!kByInstruction) {
    const int8x16_t a = vreinterpretq_s8_s32(plain.raw), b = vreinterpretq_s8_s32(sided.raw);
    return sum +
           Ints(vpaddq_s32(vpaddlq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b))), vpaddlq_s16(vmull_high_s8(a, b))));
  }
  asm(".inst 0x4e809400 | .L%0 | (.L%1 << 5) | (.L%2 << 16)" : "+w"(sum.raw) : "w"(plain.raw), "w"(sided.raw));  // sdot
#else
  for (int bit = 0; bit < 32; bit += 8) {
    sum += hn::Mul(hn::ShiftRightSame(plain, bit) & splat_int(0xff),
                   hn::ShiftRight<24>(hn::ShiftLeftSame(sided, 24 - bit)));
  }
#endif
  return sum;
}

// `count` unsigned bytes, a lane each; the other lanes are zero.
HWY_INLINE Ints load_bytes(const uint8_t* from, int64_t count = kLanes) {
#if HWY_TARGET == HWY_AVX3
  if (count < kLanes) return {_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8((1U << count) - 1, from))};
#endif
  return hn::PromoteTo(kInts, load(hn::Rebind<uint8_t, hn::ScalableTag<int32_t>>(), from, count));
}

// The lowest byte of each of the first `count` lanes.
HWY_INLINE void store_bytes(Ints vector, uint8_t* to, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  _mm_mask_storeu_epi8(to, (1U << count) - 1, _mm512_maskz_cvtepi32_epi8(0xffff, vector.raw));
#else
  const hn::Rebind<uint8_t, hn::ScalableTag<int32_t>> bytes;
  store(hn::DemoteTo(bytes, vector & splat_int(0xff)), bytes, to, count);
#endif
}

// Adding this to a float below 2^22 rounds it, halves to even, and leaves the integer in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
