#include "onnxscope/kernels/simd/sums.h"

#include "onnxscope/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/sums.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

// Calls `put(numbers, place, count)` with the scaled sums, and their place in the result.
template <class Put>
HWY_INLINE void for_scaled_sums(const int32_t* sums, int64_t stride, Window window, const SumSink& sink,
                                const Put put) {
  const float *scales = sink.scales + window.column, *shifts = sink.shifts + window.column;
  const float* row_scales = sink.row_scales;
  const int64_t result_stride = sink.stride;
  for (int64_t row = window.row; row < window.row + window.rows; ++row, sums += stride) {
    const int64_t place = row * result_stride + window.column;
    const Floats row_scale = splat(row_scales ? row_scales[row] : 1);
    for_vectors(window.columns, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
      const Floats sum = hn::ConvertTo(kFloats, load_ints(sums + i)) * row_scale;
      put(hn::MulAdd(sum, load(scales + i), load(shifts + i)), place + i, count);
    });
  }
}

// Its bits are those of kRounder plus the whole number.
HWY_INLINE Floats with_rounder(Floats number, Rounding rounding) {
  return hn::Min(hn::Max(number, splat(rounding.low)), splat(rounding.high)) + splat(kRounder);
}

HWY_INLINE void store_rounded(Floats number, Rounding rounding, uint8_t* to, int64_t count) {
  store_bytes(hn::BitCast(kInts, with_rounder(number, rounding)) + splat_int(rounding.zero_point), to, count);
}

HWY_INLINE Floats load_centred(const uint8_t* from, int64_t count, bool is_signed, int32_t zero_point) {
  const int32_t flip = is_signed ? 128 : 0;
  return hn::ConvertTo(kFloats, (load_bytes(from, count) ^ splat_int(flip)) - splat_int(zero_point + flip));
}

void finish_as_bytes(const int32_t* sums, int64_t stride, Window window, const SumSink& sink, const ToBytes to) {
  if (!to.addend) {
    return for_scaled_sums(sums, stride, window, sink,
                           [=](Floats number, int64_t place, int64_t count)
                               ONNXSCOPE_LAMBDA { store_rounded(number, to.rounding, to.y + place, count); });
  }
  const ToBytes::Addend addend = *to.addend;
  for_scaled_sums(sums, stride, window, sink, [=](Floats number, int64_t place, int64_t count) ONNXSCOPE_LAMBDA {
    const Floats own = with_rounder(number, to.rounding) - splat(kRounder);
    const Floats other = load_centred(addend.data + place, count, addend.is_signed, addend.zero_point);
    const Floats sum = hn::MulAdd(own, splat(addend.own_scale), other * splat(addend.scale));
    store_rounded(sum, addend.rounding, to.y + place, count);
  });
}

void finish_as_floats(const int32_t* sums, int64_t stride, Window window, const SumSink& sink, const ToFloats to) {
  const Bounds bounds = bounds_of(to.activation);
  for_scaled_sums(sums, stride, window, sink, [=](Floats number, int64_t place, int64_t count) ONNXSCOPE_LAMBDA {
    store(clamp(to.residual ? number + load(to.residual + place, count) : number, bounds), to.y + place, count);
  });
  for (int64_t row = window.row; row < window.row + window.rows && !is_clamp(to.activation); ++row) {
    float* results = to.y + row * sink.stride + window.column;
    simd::unary(to.activation, results, results, window.columns);
  }
}

}  // namespace

void finish_sums(const int32_t* sums, int64_t stride, Window window, const SumSink& sink) {
  if (const auto* bytes = std::get_if<ToBytes>(&sink.result))
    return finish_as_bytes(sums, stride, window, sink, *bytes);
  if (const auto* floats = std::get_if<ToFloats>(&sink.result))
    return finish_as_floats(sums, stride, window, sink, *floats);
  int32_t* y = std::get<ToIntegers>(sink.result).y + window.row * sink.stride + window.column;
  for (int64_t row = 0; row < window.rows; ++row)
    std::copy_n(sums + row * stride, window.columns, y + row * sink.stride);
}

void rescale_bytes(const uint8_t* x, const Rescaling& rescaling, uint8_t* y, int64_t size) {
  for_vectors(size, [x, y, by = rescaling](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    const Floats number = load_centred(x + i, count, by.is_signed, by.zero_point) * splat(by.scale);
    store_rounded(number / splat(by.new_scale), by.rounding, y + i, count);
  });
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(finish_sums);
HWY_EXPORT(rescale_bytes);

void rescale_bytes(const uint8_t* x, const Rescaling& rescaling, uint8_t* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(rescale_bytes)(x, rescaling, y, size);
}

void finish_sums(const int32_t* sums, int64_t stride, Window window, const SumSink& sink) {
  HWY_DYNAMIC_DISPATCH(finish_sums)(sums, stride, window, sink);
}

}  // namespace onnxscope::simd
#endif
