#include "onnxscope/kernels/simd/convert.h"

#include <limits>

#include "onnxscope/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/convert.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/bytes-inl.h"
#include "onnxscope/kernels/simd/halves-inl.h"
#include "onnxscope/kernels/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Ints bits_of(Floats x) { return hn::BitCast(kInts, x); }

template <class T>
HWY_INLINE void quantize_to(const float* x, float scale, int32_t zero_point, T* y, int64_t size) {
  const Floats low = splat(std::numeric_limits<T>::min() - zero_point),
               high = splat(std::numeric_limits<T>::max() - zero_point);
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Floats steps = load(x + i, count) / splat(scale);
    const Floats saturated = hn::Min(hn::IfThenElse(steps > low, steps, low), high);
    store_bytes(bits_of(saturated + splat(kRounder)) + splat_int(zero_point), reinterpret_cast<uint8_t*>(y + i), count);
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

template <int kBits>
HWY_INLINE void dequantize_blocks(const uint8_t* x, const float* scales, const float* zero_points, int64_t block_size,
                                  float* y, int64_t blocks) {
  // A step unpacks whole vectors from whole bytes. Each lane takes the word that holds its element, and shifts it down.
  constexpr int64_t kStep = std::max<int64_t>(kLanes, 8 / kBits);
  for (int64_t block = 0; block < blocks; ++block) {
    const Floats scale = splat(scales[block]), zero_point = splat(zero_points[block]);
    for (int64_t i = 0; i < block_size; i += kStep, x += kStep * kBits / 8, y += kStep) {
      if constexpr (kBits == 8) {
        store((hn::ConvertTo(kFloats, load_bytes(x)) - zero_point) * scale, y);
      } else {
        uint32_t words[2] = {};
        std::memcpy(words, x, kStep * kBits / 8);
        for (int64_t lane = 0; lane < kStep; lane += kLanes) {
          const Ints place = hn::Mul(hn::Iota(kInts, lane), splat_int(kBits));
          const Ints word = hn::IfThenElse(place < splat_int(32), splat_int(words[0]), splat_int(words[1]));
          const Ints level = (word >> (place & splat_int(31))) & splat_int((1 << kBits) - 1);
          store((hn::ConvertTo(kFloats, level) - zero_point) * scale, y + lane);
        }
      }
    }
  }
}

}  // namespace

void bfloat16_to_float(const uint16_t* x, float* y, int64_t size) {
  for_vectors(size,
              [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA { store(load_bfloat16(x + i, count), y + i, count); });
}

void float16_to_float(const uint16_t* x, float* y, int64_t size) {
  for_vectors(size,
              [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA { store(load_float16(x + i, count), y + i, count); });
}

// It works on the bits, as the portable targets' own conversion neither rounds nor keeps infinities.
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

void dequantize_packed(const uint8_t* x, int bits, const float* scales, const float* zero_points, int64_t block_size,
                       float* y, int64_t blocks) {
  if (bits == 2) dequantize_blocks<2>(x, scales, zero_points, block_size, y, blocks);
  if (bits == 4) dequantize_blocks<4>(x, scales, zero_points, block_size, y, blocks);
  if (bits == 8) dequantize_blocks<8>(x, scales, zero_points, block_size, y, blocks);
}

void flip_bytes(const uint8_t* x, uint8_t* y, int64_t size) {
  const hn::ScalableTag<uint8_t> bytes;
  const auto lanes = static_cast<int64_t>(hn::Lanes(bytes));
  int64_t i = 0;
  for (; i + lanes <= size; i += lanes) hn::StoreU(hn::LoadU(bytes, x + i) ^ hn::Set(bytes, 128), bytes, y + i);
  for (; i < size; ++i) y[i] = x[i] ^ 128;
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

// Four rows of a square are zipped into quads, and those are turned as if they were floats.
void transpose_bytes(const uint8_t* x, int64_t x_stride, int64_t rows, int64_t columns, uint8_t* y, int64_t y_stride) {
  constexpr int64_t kSide = 64, kQuads = kSide / 4;
  alignas(64) float zipped[kQuads * kSide] = {}, turned[kSide * kQuads];
  for (int64_t top = 0; top < rows; top += kSide) {
    for (int64_t left = 0; left < columns; left += kSide) {
      const int64_t height = std::min(kSide, rows - top), width = std::min(kSide, columns - left);
      for (int64_t row = 0; row < height; row += 4) {
        for_vectors(width, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
          Ints quads = splat_int(0);
          ONNXSCOPE_UNROLL
          for (int byte = 0; byte < 4; ++byte) {
            const uint8_t* from = x + (top + std::min(row + byte, height - 1)) * x_stride + left + i;
            quads |= hn::ShiftLeftSame(load_bytes(from, count), 8 * byte);
          }
          store(hn::BitCast(kFloats, quads), zipped + row / 4 * kSide + i);
        });
      }
      transpose(zipped, kSide, kQuads, std::max(width, kBlockColumns), turned, kQuads);
      for (int64_t column = 0; column < width; ++column) {
        uint8_t* to = y + (left + column) * y_stride + top;
        const float* from = turned + column * kQuads;
        height == kSide ? std::memcpy(to, from, kSide) : std::memcpy(to, from, height);
      }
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
HWY_EXPORT(bfloat16_to_float);
HWY_EXPORT(dequantize_packed);
HWY_EXPORT(flip_bytes);
HWY_EXPORT(transpose_floats);
HWY_EXPORT(transpose_bytes);

void float16_to_float(const uint16_t* x, float* y, int64_t size) { HWY_DYNAMIC_DISPATCH(float16_to_float)(x, y, size); }
void bfloat16_to_float(const uint16_t* x, float* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(bfloat16_to_float)(x, y, size);
}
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

void dequantize_packed(const uint8_t* x, int bits, const float* scales, const float* zero_points, int64_t block_size,
                       float* y, int64_t blocks) {
  HWY_DYNAMIC_DISPATCH(dequantize_packed)(x, bits, scales, zero_points, block_size, y, blocks);
}

void copy_bytes(const uint8_t* x, bool flips, uint8_t* y, int64_t size) {
  flips ? HWY_DYNAMIC_DISPATCH(flip_bytes)(x, y, size) : void(std::copy_n(x, size, y));
}

void transpose8(const void* x, int64_t x_stride, int64_t rows, int64_t columns, void* y, int64_t y_stride) {
  HWY_DYNAMIC_DISPATCH(transpose_bytes)
  (static_cast<const uint8_t*>(x), x_stride, rows, columns, static_cast<uint8_t*>(y), y_stride);
}

void transpose32(const void* x, int64_t x_stride, int64_t rows, int64_t columns, void* y, int64_t y_stride) {
  HWY_DYNAMIC_DISPATCH(transpose_floats)
  (static_cast<const float*>(x), x_stride, rows, columns, static_cast<float*>(y), y_stride);
}

}  // namespace onnxscope::simd
#endif
