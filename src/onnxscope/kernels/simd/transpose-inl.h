// Transposes blocks of floats in registers.
#if defined(ONNXSCOPE_SIMD_TRANSPOSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNXSCOPE_SIMD_TRANSPOSE_INL
#undef ONNXSCOPE_SIMD_TRANSPOSE_INL
#else
#define ONNXSCOPE_SIMD_TRANSPOSE_INL
#endif

#include "onnxscope/kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR
inline constexpr int64_t kBlockColumns = 1;

HWY_INLINE void transpose_block(const float* x, int64_t /*x_stride*/, float* y, int64_t /*y_stride*/) {
  std::memcpy(y, x, sizeof(float));
}
#else
inline constexpr int64_t kBlockColumns = 4;

// Four floats from every fourth row. Loading them to their places spares the shuffles across 128-bit lanes.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag tag, const float* x, int64_t stride) {
  constexpr int64_t kCount = hn::MaxLanes(Tag());
  if constexpr (kCount == 4) {
    return hn::LoadU(tag, x);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_quads(half, x + kCount / 2 * stride, stride), load_quads(half, x, stride));
  }
}

// A block has kLanes rows and kBlockColumns columns.
HWY_INLINE void transpose_block(const float* x, int64_t x_stride, float* y, int64_t y_stride) {
  Floats rows[4];
  ONNXSCOPE_UNROLL
  for (int i = 0; i < 4; ++i) rows[i] = load_quads(kFloats, x + i * x_stride, x_stride);
  const Floats even_low = hn::InterleaveLower(kFloats, rows[0], rows[2]);
  const Floats odd_low = hn::InterleaveLower(kFloats, rows[1], rows[3]);
  const Floats even_high = hn::InterleaveUpper(kFloats, rows[0], rows[2]);
  const Floats odd_high = hn::InterleaveUpper(kFloats, rows[1], rows[3]);
  store(hn::InterleaveLower(kFloats, even_low, odd_low), y);
  store(hn::InterleaveUpper(kFloats, even_low, odd_low), y + y_stride);
  store(hn::InterleaveLower(kFloats, even_high, odd_high), y + 2 * y_stride);
  store(hn::InterleaveUpper(kFloats, even_high, odd_high), y + 3 * y_stride);
}
#endif

// y[column * y_stride + row] = x[row * x_stride + column]. The last block of each axis overlaps the one before it.
HWY_INLINE void transpose(const float* x, int64_t x_stride, int64_t rows, int64_t columns, float* y, int64_t y_stride) {
  if (rows < kLanes || columns < kBlockColumns) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const float element = read_unaligned(x + row * x_stride + column);
        std::memcpy(y + column * y_stride + row, &element, sizeof element);
      }
    }
    return;
  }
  for (int64_t i = 0; i < rows; i += kLanes) {
    const int64_t row = std::min(i, rows - kLanes);
    for (int64_t j = 0; j < columns; j += kBlockColumns) {
      const int64_t column = std::min(j, columns - kBlockColumns);
      transpose_block(x + row * x_stride + column, x_stride, y + column * y_stride + row, y_stride);
    }
  }
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
