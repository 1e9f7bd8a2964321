#include "onnxscope/kernels/simd/stencil.h"

#include <limits>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/targets.h"
#include "onnxscope/parallel/parallel_for.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/stencil.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

// Every other element, reading no further than the last one wanted.
HWY_INLINE Floats load_even(const float* x, int64_t count) {
#if HWY_TARGET == HWY_SCALAR
  return load(x, count);
#else
  if (count == kLanes) return hn::ConcatEven(kFloats, load(x + kLanes, kLanes - 1), load(x));
  const int64_t span = 2 * count - 1, lower = std::min(span, kLanes);
  return hn::ConcatEven(kFloats, load(x + lower, span - lower), load(x, lower));
#endif
}

HWY_INLINE void fill(float* y, int64_t begin, int64_t end, Floats value) {
  for (int64_t i = begin; i < end; i += kLanes) store(value, y + i);
}

// Whole vectors are stored in rising order, so that each overwrites what the one before it overran.
template <class Load>
HWY_INLINE void pad_plane(const PaddedLayout& layout, const float* x, Floats padding, float* y, const Load& load_at) {
  int64_t written = 0;
  for (const auto [from, to, size] : layout.copies) {
    fill(y, written, to, padding);
    int64_t i = 0;
    for (; i + kLanes <= size; i += kLanes) store(load_at(x + from, i, kLanes), y + to + i);
    store(i < size ? hn::IfThenElse(hn::FirstN(kFloats, size - i), load_at(x + from, i, (size - i) % kLanes), padding)
                   : padding,
          y + to + i);
    written = to + i + kLanes;
  }
  fill(y, written, layout.size - kLanes, padding);
  store(padding, y + layout.size - kLanes);
}

// Computes kSpots vectors of outputs at a time, wherever their lines lie, to hide the latency of each one's chain.
template <class Fold>
HWY_INLINE void fold_taps(const PaddedLayout& layout, const float* padded, float start, Bounds bounds, float* y,
                          const Fold& fold) {
  constexpr int kSpots = 7;
  const int64_t length = layout.line_length, size = layout.output_size, taps = layout.tap_offsets.size();
  const int64_t *line = layout.line_offsets.data(), *tap_offsets = layout.tap_offsets.data();
  for (int64_t place = 0, in_line = 0; place < size;) {
    const float* sources[kSpots];
    int64_t places[kSpots];
    Floats values[kSpots];
    ONNXSCOPE_UNROLL
    for (int s = 0; s < kSpots; ++s) {
      values[s] = splat(start);
      places[s] = place;
      sources[s] = place < size ? padded + *line + in_line : padded;
      place += std::min(kLanes, length - in_line);
      in_line += kLanes;
      if (in_line >= length) in_line = 0, line += place < size;
    }
    for (int64_t tap = 0; tap < taps; ++tap) {
      ONNXSCOPE_UNROLL
      for (int s = 0; s < kSpots; ++s) values[s] = fold(values[s], load(sources[s] + tap_offsets[tap]), tap);
    }
    ONNXSCOPE_UNROLL
    for (int s = 0; s < kSpots; ++s) {
      if (places[s] < size) store(clamp(values[s], bounds), y + places[s], std::min(kLanes, size - places[s]));
    }
  }
}

}  // namespace

void pad_planes(const PaddedLayout& layout, const float* x, int64_t planes, float padding, float* padded) {
  const int64_t step = layout.copy_step;
  for (int64_t p = 0; p < planes; ++p, x += layout.input_size, padded += layout.size) {
    if (step == 1) {
      pad_plane(layout, x, splat(padding), padded,
                [](const float* from, int64_t i, int64_t count) ONNXSCOPE_LAMBDA { return load(from + i, count); });
    } else if (step == 2) {
      pad_plane(layout, x, splat(padding), padded, [](const float* from, int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
        return load_even(from + 2 * i, count);
      });
    } else {
      fill(padded, 0, layout.size - kLanes, splat(padding));
      store(splat(padding), padded + layout.size - kLanes);
      for (const auto [from, to, size] : layout.copies) {
        for (int64_t i = 0; i < size; ++i) padded[to + i] = x[from + i * step];
      }
    }
  }
}

void slide_plane(const PaddedLayout& layout, const Stencil& stencil, const float* padded, int64_t plane) {
  const int64_t size = layout.output_size, channel = plane % stencil.channels;
  float* y = stencil.y + plane * size;
  if (!stencil.weights) {
    return fold_taps(layout, padded, -kInfinity, {}, y,
                     [](Floats most, Floats x, int64_t /*tap*/) ONNXSCOPE_LAMBDA { return hn::Max(x, most); });
  }
  const int64_t taps = std::ssize(layout.tap_offsets);
  const float* weights = stencil.weights + channel * taps;
  const Floats scale = splat(stencil.scale ? stencil.scale[channel] : 1);
  const bool clamps = is_clamp(stencil.activation) && !stencil.residual;
  fold_taps(layout, padded, stencil.bias ? stencil.bias[channel] : 0,
            bounds_of(clamps ? stencil.activation : Activation{}), y,
            [=](Floats sum, Floats x, int64_t tap)
                ONNXSCOPE_LAMBDA { return hn::MulAdd(splat(read_unaligned(weights + tap)) * scale, x, sum); });
  if (stencil.factors) simd::binary(Binary::kMul, y, stencil.factors, y, size);
  if (stencil.residual) simd::binary(Binary::kAdd, y, stencil.residual + plane * size, y, size);
  if (!clamps) simd::unary(stencil.activation, y, y, size);
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(pad_planes);
HWY_EXPORT(slide_plane);

void pad_planes(const PaddedLayout& layout, const float* x, int64_t planes, float padding, float* padded) {
  HWY_DYNAMIC_DISPATCH(pad_planes)(layout, x, planes, padding, padded);
}

void slide(const PaddedLayout& layout, const Stencil& stencil) {
  constexpr int64_t kFloatsAtOnce = 2048, kTapsPerThread = 64 * 1024;
  const float padding = stencil.weights ? 0 : -std::numeric_limits<float>::infinity();
  const int64_t at_once = ceil_div(kFloatsAtOnce, layout.size);
  const int64_t grain = ceil_div(kTapsPerThread, layout.output_size * layout.tap_offsets.size());
  parallel_for("stencil", stencil.planes, grain, [&](int64_t begin, int64_t end) {
    thread_local Scratch scratch;
    auto* padded = scratch.get<float>(at_once * layout.size);
    for (int64_t first = begin; first < end; first += at_once) {
      const int64_t planes = std::min(at_once, end - first);
      pad_planes(layout, stencil.x + first * layout.input_size, planes, padding, padded);
      for (int64_t plane = 0; plane < planes; ++plane) {
        for (int64_t copy = 0; copy < stencil.multiplier; ++copy) {
          HWY_DYNAMIC_DISPATCH(slide_plane)
          (layout, stencil, padded + plane * layout.size, (first + plane) * stencil.multiplier + copy);
        }
      }
    }
  });
}

}  // namespace onnxscope::simd
#endif
