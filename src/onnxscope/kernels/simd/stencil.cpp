#include "onnxscope/kernels/simd/stencil.h"

#include <limits>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/small_stencil.h"
#include "onnxscope/kernels/simd/targets.h"
#include "onnxscope/parallel/parallel_for.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/stencil.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

// Elements `kStep` apart. Masked loads are slow, so it reads whole vectors wherever they end before `limit`.
template <int kStep>
HWY_INLINE Floats load_spaced(const float* x, const float* limit) {
  const int64_t room = limit - x;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kStep > 1) {
    constexpr int64_t kHalf = kStep / 2 * kLanes;
    const Floats lower = load_spaced<kStep / 2>(x, limit);
    return hn::ConcatEven(kFloats, room > kHalf ? load_spaced<kStep / 2>(x + kHalf, limit) : lower, lower);
  }
#endif
  return load(x, std::min(room, kLanes));
}

HWY_INLINE void fill(float* y, int64_t begin, int64_t end, Floats value) {
  for (int64_t i = begin; i < end; i += kLanes) store(value, y + i);
}

// Whole vectors are stored in rising order, so that each overwrites what the one before it overran.
template <int kStep>
HWY_INLINE void pad_plane(const PaddedLayout& layout, const float* x, const float* limit, Floats padding, float* y) {
  int64_t written = 0;
  for (const auto [from, to, size] : layout.copies) {
    fill(y, written, to, padding);
    int64_t i = 0;
    for (; i + kLanes < size; i += kLanes)
      store(load_spaced<kStep>(x + from + i * kStep, x + from + (i + kLanes) * kStep), y + to + i);
    store(hn::IfThenElse(hn::FirstN(kFloats, size - i), load_spaced<kStep>(x + from + i * kStep, limit), padding),
          y + to + i);
    written = to + i + kLanes;
  }
  fill(y, written, layout.size - kLanes, padding);
  store(padding, y + layout.size - kLanes);
}

// The two ways to fold a window.
struct WeightedSum {
  HWY_INLINE Floats weight(int64_t tap) const { return splat(read_unaligned(weights + tap)); }
  HWY_INLINE static Floats start() { return splat(0); }
  HWY_INLINE static Floats fold(Floats sum, Floats x, Floats weight) { return hn::MulAdd(weight, x, sum); }
  HWY_INLINE Floats finish(Floats sum) const { return clamp(polynomial(sum, scale, bias), bounds); }

  const float* weights;
  float scale, bias;
  Bounds bounds;
};

struct Maximum {
  HWY_INLINE static Floats weight(int64_t /*tap*/) { return splat(0); }
  HWY_INLINE static Floats start() { return splat(-kInfinity); }
  HWY_INLINE static Floats fold(Floats most, Floats x, Floats /*weight*/) { return hn::Max(x, most); }
  HWY_INLINE static Floats finish(Floats most) { return most; }
};

// An output plane, past which vectors may overrun while they stay within `room`.
struct OutputPlane {
  HWY_INLINE void put(Floats vector, int64_t place) const {
    store(vector, data + place, std::min(kLanes, room - place));
  }

  float* data;
  int64_t room;
};

// Vectors of outputs that are computed at once, to hide the latency of each one's chain.
constexpr int kSpots = 7;

// For the common windows of two axes: the spots lie below each other, and share the loads of the rows between them.
template <int kTaps, int kStride, class Folder>
HWY_NOINLINE void fold_rows(const PaddedLayout& layout, const float* padded, const Folder folder, const OutputPlane y) {
  const int64_t width = layout.line_length, height = std::ssize(layout.line_offsets),
                across = std::ssize(layout.tap_offsets) / kTaps;
  const int64_t* tap_offsets = layout.tap_offsets.data();
  const int64_t pitch = tap_offsets[across] - tap_offsets[0];
  for (int64_t i = 0; i < height; i += kSpots) {
    for (int64_t j = 0; j < width; j += kLanes) {
      const int64_t row = std::min(i, height - kSpots), column = std::min(j, std::max<int64_t>(width - kLanes, 0));
      Floats values[kSpots], weights[kTaps];
      ONNXSCOPE_UNROLL
      for (Floats& value : values) value = folder.start();
      for (int64_t tap = 0; tap < across; ++tap) {
        const float* source = padded + row * kStride * pitch + column + tap_offsets[tap];
        ONNXSCOPE_UNROLL
        for (int t = 0; t < kTaps; ++t) weights[t] = folder.weight(t * across + tap);
        ONNXSCOPE_UNROLL
        for (int r = 0; r < (kSpots - 1) * kStride + kTaps; ++r, source += pitch) {
          const Floats x = load(source);
          ONNXSCOPE_UNROLL
          for (int s = 0; s < kSpots; ++s) {
            if (const int t = r - s * kStride; t >= 0 && t < kTaps) values[s] = folder.fold(values[s], x, weights[t]);
          }
        }
      }
      ONNXSCOPE_UNROLL
      for (int s = 0; s < kSpots; ++s) y.put(folder.finish(values[s]), (row + s) * width + column);
    }
  }
}

// For any window: the spots follow each other, whichever lines they lie in.
template <class Folder>
HWY_NOINLINE void fold_taps(const PaddedLayout& layout, const float* padded, const Folder folder, const OutputPlane y) {
  const int64_t length = layout.line_length, size = layout.output_size, taps = layout.tap_offsets.size();
  const int64_t *line = layout.line_offsets.data(), *tap_offsets = layout.tap_offsets.data();
  for (int64_t place = 0, in_line = 0; place < size;) {
    const float* sources[kSpots];
    int64_t places[kSpots];
    Floats values[kSpots];
    ONNXSCOPE_UNROLL
    for (int s = 0; s < kSpots; ++s) {
      values[s] = folder.start();
      places[s] = place;
      sources[s] = place < size ? padded + *line + in_line : padded;
      place += std::min(kLanes, length - in_line);
      in_line += kLanes;
      if (in_line >= length) in_line = 0, line += place < size;
    }
    for (int64_t tap = 0; tap < taps; ++tap) {
      const Floats weight = folder.weight(tap);
      ONNXSCOPE_UNROLL
      for (int s = 0; s < kSpots; ++s) values[s] = folder.fold(values[s], load(sources[s] + tap_offsets[tap]), weight);
    }
    ONNXSCOPE_UNROLL
    for (int s = 0; s < kSpots; ++s) {
      if (places[s] < size) y.put(folder.finish(values[s]), places[s]);
    }
  }
}

template <class Folder>
void fold_windows(const PaddedLayout& layout, const float* padded, const Folder& folder, OutputPlane y) {
  const SlidingAxis& down = layout.first_axis;
  if (layout.rank == 2 && down.output >= kSpots && down.dilation == 1) {
    if (down.taps == 3 && down.stride == 1) return fold_rows<3, 1>(layout, padded, folder, y);
    if (down.taps == 3 && down.stride == 2) return fold_rows<3, 2>(layout, padded, folder, y);
    if (down.taps == 5 && down.stride == 1) return fold_rows<5, 1>(layout, padded, folder, y);
  }
  fold_taps(layout, padded, folder, y);
}

template <class Folder>
HWY_INLINE void fold_down_with(const SlidingAxis& down, int64_t width, const float* x, int64_t planes, float* y) {
  for (const float* end = x + planes * down.input * width; x < end; x += down.input * width) {
    for (int64_t top = -down.pad, row = 0; row < down.output; ++row, top += down.stride, y += width) {
      const int64_t first = std::max<int64_t>(top, 0), last = std::min(top + down.taps, down.input);
      for_vectors(width, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
        Floats value = Folder::start();
        for (int64_t r = first; r < last; ++r) value = Folder::fold(value, load(x + r * width + i, count), splat(1));
        store(value, y + i);
      });
    }
  }
}

}  // namespace

// It may write a vector past the last plane.
void fold_down(const Stencil& stencil, int64_t width, int64_t first, int64_t planes, float* y) {
  const float* x = stencil.x + first * stencil.down->input * width;
  stencil.weights ? fold_down_with<WeightedSum>(*stencil.down, width, x, planes, y)
                  : fold_down_with<Maximum>(*stencil.down, width, x, planes, y);
}

void pad_planes(const PaddedLayout& layout, const float* x, int64_t planes, float padding, float* padded) {
  const int64_t step = layout.copy_step;
  const float* limit = x + planes * layout.input_size;
  for (int64_t p = 0; p < planes; ++p, x += layout.input_size, padded += layout.size) {
    if (step == 1) {
      pad_plane<1>(layout, x, limit, splat(padding), padded);
    } else if (step == 2) {
      pad_plane<2>(layout, x, limit, splat(padding), padded);
    } else if (step == 4) {
      pad_plane<4>(layout, x, limit, splat(padding), padded);
    } else {
      fill(padded, 0, layout.size - kLanes, splat(padding));
      store(splat(padding), padded + layout.size - kLanes);
      for (const auto [from, to, size] : layout.copies) {
        for (int64_t i = 0; i < size; ++i) padded[to + i] = x[from + i * step];
      }
    }
  }
}

void spread_taps(const PaddedLayout& layout, const float* shares, float* padded) {
  for (const int64_t tap : layout.tap_offsets) {
    for (const int64_t line : layout.line_offsets) {
      float* sums = padded + line + tap;
      for_vectors(layout.line_length, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
        store(load(sums + i, count) + load(shares + i, count), sums + i, count);
      });
      shares += layout.line_length;
    }
  }
}

// The planes up to `end` are this thread's, and come later.
void slide_plane(const PaddedLayout& layout, const Stencil& stencil, const float* padded, int64_t plane, int64_t end) {
  const int64_t size = layout.output_size, channel = plane % stencil.channels;
  float* y = stencil.y + plane * size;
  const OutputPlane output{y, (end - plane) * size};
  if (!stencil.weights) return fold_windows(layout, padded, Maximum{}, output);
  const bool clamps = is_clamp(stencil.activation) && !stencil.residual;
  const WeightedSum sum{stencil.weights + channel * layout.tap_offsets.size(),
                        stencil.scale ? stencil.scale[channel] : 1, stencil.bias ? stencil.bias[channel] : 0,
                        bounds_of(clamps ? stencil.activation : Activation{})};
  fold_windows(layout, padded, sum, output);
  if (stencil.factors) simd::binary(Binary::kMul, y, stencil.factors, y, size);
  if (stencil.residual) simd::binary(Binary::kAdd, y, stencil.residual + plane * size, y, size);
  if (!clamps) simd::unary(stencil.activation, y, y, size);
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(fold_down);
HWY_EXPORT(pad_planes);
HWY_EXPORT(spread_taps);
HWY_EXPORT(slide_plane);

void scatter_taps(const PaddedLayout& layout, const float* shares, float* plane) {
  thread_local Scratch scratch;
  auto* padded = scratch.get<float>(layout.size);
  std::fill_n(padded, layout.size, 0.F);
  HWY_DYNAMIC_DISPATCH(spread_taps)(layout, shares, padded);
  std::fill_n(plane, layout.input_size, 0.F);
  for (const auto [from, to, count] : layout.copies) {
    for (int64_t i = 0; i < count; ++i) plane[from + i * layout.copy_step] = padded[to + i];
  }
}

void pad_planes(const PaddedLayout& layout, const float* x, int64_t planes, float padding, float* padded) {
  HWY_DYNAMIC_DISPATCH(pad_planes)(layout, x, planes, padding, padded);
}

void slide(const PaddedLayout& layout, const Stencil& stencil) {
  if (suits_small_stencil(layout, stencil)) return slide_across_planes(layout, stencil);
  constexpr int64_t kFloatsAtOnce = 2048, kTapsPerThread = 64 * 1024;
  const float padding = stencil.weights ? 0 : -std::numeric_limits<float>::infinity();
  const int64_t at_once = ceil_div(kFloatsAtOnce, layout.size);
  const int64_t grain = ceil_div(kTapsPerThread, layout.output_size * layout.tap_offsets.size() *
                                                     (stencil.down != nullptr ? stencil.down->taps : 1));
  parallel_for("stencil", stencil.planes, grain, [&](int64_t begin, int64_t end) {
    thread_local Scratch scratch, of_rows;
    auto* padded = scratch.get<float>(at_once * layout.size);
    auto* folded = of_rows.get<float>(stencil.down != nullptr ? at_once * layout.input_size : 0);
    for (int64_t first = begin; first < end; first += at_once) {
      const int64_t planes = std::min(at_once, end - first);
      if (stencil.down != nullptr)
        HWY_DYNAMIC_DISPATCH(fold_down)(stencil, layout.input_size / stencil.down->output, first, planes, folded);
      pad_planes(layout, stencil.down != nullptr ? folded : stencil.x + first * layout.input_size, planes, padding,
                 padded);
      for (int64_t plane = 0; plane < planes; ++plane) {
        for (int64_t copy = 0; copy < stencil.multiplier; ++copy) {
          HWY_DYNAMIC_DISPATCH(slide_plane)
          (layout, stencil, padded + plane * layout.size, (first + plane) * stencil.multiplier + copy,
           end * stencil.multiplier);
        }
      }
    }
  });
}

}  // namespace onnxscope::simd
#endif
