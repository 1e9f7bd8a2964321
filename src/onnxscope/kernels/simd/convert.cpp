#include "onnxscope/kernels/simd/convert.h"

#include <limits>

#include "onnxscope/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/convert.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<uint16_t, hn::ScalableTag<float>> kHalves;
constexpr int32_t kInfinityBits = 0x7f800000;
constexpr int32_t kDroppedBits = 13;  // of the mantissa

HWY_INLINE Ints bits_of(Floats x) { return hn::BitCast(kInts, x); }

template <class T>
HWY_INLINE void quantize_to(const float* x, float scale, int32_t zero_point, T* y, int64_t size) {
  const hn::Rebind<T, hn::ScalableTag<float>> narrow;
  const Floats low = splat(std::numeric_limits<T>::min()), high = splat(std::numeric_limits<T>::max());
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Floats level = round_to_even(load(x + i, count) / splat(scale)) + splat(zero_point);
    const Floats saturated = hn::Min(hn::IfThenElse(level > low, level, low), high);
    store(hn::DemoteTo(narrow, hn::ConvertTo(kInts, saturated)), narrow, y + i, count);
  });
}

template <class T>
HWY_INLINE void dequantize_from(const T* x, float scale, int32_t zero_point, float* y, int64_t size) {
  const hn::Rebind<T, hn::ScalableTag<float>> narrow;
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Ints level = hn::PromoteTo(kInts, load(narrow, x + i, count)) - splat_int(zero_point);
    store(hn::ConvertTo(kFloats, level) * splat(scale), y + i, count);
  });
}

}  // namespace

// Both directions work on the bits, as the portable targets' own conversions neither round nor keep infinities.
void float16_to_float(const uint16_t* x, float* y, int64_t size) {
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Ints half = hn::PromoteTo(kInts, load(kHalves, x + i, count));
    const Ints magnitude = half & splat_int(0x7fff);
    const Floats finite = hn::BitCast(kFloats, hn::ShiftLeft<kDroppedBits>(magnitude)) * splat(0x1p112F);
    const Ints special = hn::IfThenElseZero(magnitude > splat_int(0x7bff), splat_int(kInfinityBits));
    store(hn::BitCast(kFloats, bits_of(finite) | special | hn::ShiftLeft<16>(half ^ magnitude)), y + i, count);
  });
}

void float_to_float16(const float* x, uint16_t* y, int64_t size) {
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Ints bits = bits_of(load(x + i, count));
    const Ints magnitude = bits & splat_int(0x7fffffff);
    const Ints odd = hn::ShiftRight<kDroppedBits>(magnitude) & splat_int(1);
    const Ints normal = hn::ShiftRight<kDroppedBits>(magnitude - splat_int((112 << 23) - 0xfff) + odd);
    const Ints subnormal = bits_of(hn::BitCast(kFloats, magnitude) + splat(0.5F)) - bits_of(splat(0.5F));
    Ints half = hn::IfThenElse(magnitude < bits_of(splat(0x1p-14F)), subnormal, hn::Min(normal, splat_int(0x7c00)));
    half = hn::IfThenElse(magnitude > splat_int(kInfinityBits), splat_int(0x7e00), half);
    store(hn::DemoteTo(kHalves, half | (hn::ShiftRight<16>(bits) & splat_int(0x8000))), kHalves, y + i, count);
  });
}

void quantize_unsigned(const float* x, float scale, int32_t zero_point, uint8_t* y, int64_t size) {
  quantize_to(x, scale, zero_point, y, size);
}

void quantize_signed(const float* x, float scale, int32_t zero_point, int8_t* y, int64_t size) {
  quantize_to(x, scale, zero_point, y, size);
}

void dequantize_unsigned(const uint8_t* x, float scale, int32_t zero_point, float* y, int64_t size) {
  dequantize_from(x, scale, zero_point, y, size);
}

void dequantize_signed(const int8_t* x, float scale, int32_t zero_point, float* y, int64_t size) {
  dequantize_from(x, scale, zero_point, y, size);
}

// In squares, so that whole cache lines are read and written while they are near.
void transpose_floats(const float* x, int64_t x_stride, int64_t rows, int64_t columns, float* y, int64_t y_stride) {
  constexpr int64_t kSide = 32;
  const auto side = [](int64_t left) { return left < 2 * kSide ? left : kSide; };
  for (int64_t row = 0; row < rows; row += side(rows - row)) {
    for (int64_t column = 0; column < columns; column += side(columns - column)) {
      transpose(x + row * x_stride + column, x_stride, side(rows - row), side(columns - column),
                y + column * y_stride + row, y_stride);
    }
  }
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(float16_to_float);
HWY_EXPORT(float_to_float16);
HWY_EXPORT(quantize_unsigned);
HWY_EXPORT(quantize_signed);
HWY_EXPORT(dequantize_unsigned);
HWY_EXPORT(dequantize_signed);
HWY_EXPORT(transpose_floats);

void float16_to_float(const uint16_t* x, float* y, int64_t size) { HWY_DYNAMIC_DISPATCH(float16_to_float)(x, y, size); }
void float_to_float16(const float* x, uint16_t* y, int64_t size) { HWY_DYNAMIC_DISPATCH(float_to_float16)(x, y, size); }

void quantize(const float* x, float scale, int32_t zero_point, uint8_t* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(quantize_unsigned)(x, scale, zero_point, y, size);
}

void quantize(const float* x, float scale, int32_t zero_point, int8_t* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(quantize_signed)(x, scale, zero_point, y, size);
}

void dequantize(const uint8_t* x, float scale, int32_t zero_point, float* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(dequantize_unsigned)(x, scale, zero_point, y, size);
}

void dequantize(const int8_t* x, float scale, int32_t zero_point, float* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(dequantize_signed)(x, scale, zero_point, y, size);
}

void transpose32(const void* x, int64_t x_stride, int64_t rows, int64_t columns, void* y, int64_t y_stride) {
  HWY_DYNAMIC_DISPATCH(transpose_floats)
  (static_cast<const float*>(x), x_stride, rows, columns, static_cast<float*>(y), y_stride);
}

}  // namespace onnxscope::simd
#endif
