#include "onnxscope/kernels/simd/winograd_transforms.h"

#include "onnxscope/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/winograd_transforms.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

// One dimension of each transform, from interpolation at 0, 1, -1 and infinity, and for the larger tile 2 and -2.
template <int kTile>
struct Transforms;

template <>
struct Transforms<2> {
  HWY_INLINE static void weights(const Floats* g, Floats* u) {
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * splat(0.5F);
    u[2] = (g[0] + g[2] - g[1]) * splat(0.5F);
    u[3] = g[2];
  }
  HWY_INLINE static void input(const Floats* d, Floats* v) {
    v[0] = d[0] - d[2];
    v[1] = d[1] + d[2];
    v[2] = d[2] - d[1];
    v[3] = d[1] - d[3];
  }
  HWY_INLINE static void output(const Floats* m, Floats* y) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] - m[3];
  }
};

template <>
struct Transforms<4> {
  HWY_INLINE static void weights(const Floats* g, Floats* u) {
    const Floats even = hn::MulAdd(g[2], splat(4), g[0]), odd = g[1] + g[1];
    u[0] = g[0] * splat(0.25F);
    u[1] = (g[0] + g[2] + g[1]) * splat(-1.F / 6);
    u[2] = (g[0] + g[2] - g[1]) * splat(-1.F / 6);
    u[3] = (even + odd) * splat(1.F / 24);
    u[4] = (even - odd) * splat(1.F / 24);
    u[5] = g[2];
  }
  HWY_INLINE static void input(const Floats* d, Floats* v) {
    const Floats even_at_1 = hn::NegMulAdd(d[2], splat(4), d[4]), odd_at_1 = hn::NegMulAdd(d[1], splat(4), d[3]);
    const Floats even_at_2 = d[4] - d[2], odd_at_2 = d[3] - d[1];
    v[0] = hn::MulAdd(d[0] - d[2], splat(4), even_at_2);
    v[1] = even_at_1 + odd_at_1;
    v[2] = even_at_1 - odd_at_1;
    v[3] = hn::MulAdd(odd_at_2, splat(2), even_at_2);
    v[4] = hn::NegMulAdd(odd_at_2, splat(2), even_at_2);
    v[5] = hn::NegMulAdd(odd_at_2, splat(4), d[5] - d[3]);
  }
  HWY_INLINE static void output(const Floats* m, Floats* y) {
    const Floats even_at_1 = m[1] + m[2], odd_at_1 = m[1] - m[2], even_at_2 = m[3] + m[4], odd_at_2 = m[3] - m[4];
    y[0] = m[0] + even_at_1 + even_at_2;
    y[1] = hn::MulAdd(odd_at_2, splat(2), odd_at_1);
    y[2] = hn::MulAdd(even_at_2, splat(4), even_at_1);
    y[3] = hn::MulAdd(odd_at_2, splat(8), odd_at_1 + m[5]);
  }
};

// Applies a transform down the columns of a square and then along its rows.
template <int kFrom, int kTo, void (*kTransform)(const Floats*, Floats*), class Write>
HWY_INLINE void transform_square(const float* square, int64_t row_stride, int64_t column_stride, const Write& write) {
  Floats half_done[kTo][kFrom], from[kFrom], to[kTo];
  for (int column = 0; column < kFrom; ++column) {
    ONNXSCOPE_UNROLL
    for (int row = 0; row < kFrom; ++row) from[row] = load(square + row * row_stride + column * column_stride);
    kTransform(from, to);
    ONNXSCOPE_UNROLL
    for (int row = 0; row < kTo; ++row) half_done[row][column] = to[row];
  }
  for (int row = 0; row < kTo; ++row) {
    kTransform(half_done[row], to);
    ONNXSCOPE_UNROLL
    for (int column = 0; column < kTo; ++column) write(row, column, to[column]);
  }
}

// A strip's pixels with the channels innermost, and the part of them that the tensor has.
class Band {
 public:
  Band(const Strip& strip, int64_t channels, int64_t height, int64_t width, int64_t top, int64_t left, int overlap)
      : rows_(strip.tile + overlap),
        columns_(strip.tiles * strip.tile + overlap),
        plane_(height * width),
        width_(width),
        start_((strip.image * channels + strip.channel) * plane_ + top * width + left),
        channels_(std::min(kStripChannels, channels - strip.channel)),
        first_row_(std::max<int64_t>(-top, 0)),
        end_row_(std::min(rows_, height - top)),
        first_column_(std::clamp<int64_t>(-left, 0, columns_)),
        end_column_(std::clamp(width - left, first_column_, columns_)) {}

  float* at(int64_t row, int64_t column) { return pixels_ + row * pitch() + column * kStripChannels; }
  int64_t pitch() const { return columns_ * kStripChannels; }
  int64_t channels() const { return channels_; }

  // What the tensor lacks reads as zero.
  HWY_NOINLINE void read(const float* tensor) {
    for (int64_t row = 0; row < rows_; ++row) {
      const bool inside = row >= first_row_ && row < end_row_;
      clear(row, 0, inside && channels_ == kStripChannels ? first_column_ : end_column_);
      clear(row, end_column_, columns_);
      if (inside)
        transpose(tensor + offset(row), plane_, channels_, end_column_ - first_column_, at(row, first_column_),
                  kStripChannels);
    }
  }

  HWY_NOINLINE void write(float* tensor) {
    for (int64_t row = first_row_; row < end_row_; ++row) {
      transpose(at(row, first_column_), kStripChannels, end_column_ - first_column_, channels_, tensor + offset(row),
                plane_);
    }
  }

 private:
  int64_t offset(int64_t row) const { return start_ + row * width_ + first_column_; }

  void clear(int64_t row, int64_t begin, int64_t end) {
    for (float* lanes = at(row, begin); lanes < at(row, end); lanes += kLanes) store(splat(0), lanes);
  }

  int64_t rows_, columns_, plane_, width_, start_, channels_, first_row_, end_row_, first_column_, end_column_;
  alignas(64) float pixels_[6 * (4 * kStripTiles + 2) * kStripChannels];
};

template <int kTile>
void input_of_tile(const Convolution& c, const Strip& strip) {
  constexpr int kSide = kTile + 2;
  const SlidingAxis &down = c.axes[0], &across = c.axes[1];
  Band band(strip, c.inputs, down.input, across.input, strip.tile_row * kTile - down.pad,
            strip.tile_column * kTile - across.pad, 2);
  band.read(c.x);
  const int64_t stride = strip.point_stride, pitch = band.pitch();
  for (int64_t tile = 0; tile < strip.tiles; ++tile) {
    for (int64_t lane = 0; lane < kStripChannels; lane += kLanes) {
      float* points = strip.points + tile * strip.tile_stride + lane;
      transform_square<kSide, kSide, Transforms<kTile>::input>(band.at(0, tile * kTile) + lane, pitch, kStripChannels,
                                                               [&](int row, int column, Floats point) ONNXSCOPE_LAMBDA {
                                                                 store(point, points + (row * kSide + column) * stride);
                                                               });
    }
  }
}

template <int kTile>
void output_of_tile(const Convolution& c, const Strip& strip) {
  constexpr int kSide = kTile + 2;
  Band band(strip, c.outputs, c.axes[0].output, c.axes[1].output, strip.tile_row * kTile, strip.tile_column * kTile, 0);
  const bool has_residual = c.residual != nullptr;
  if (has_residual) band.read(c.residual);
  float scales[kStripChannels] = {}, biases[kStripChannels] = {};
  if (c.scale) std::copy_n(c.scale + strip.channel, band.channels(), scales);
  if (c.bias) std::copy_n(c.bias + strip.channel, band.channels(), biases);
  const Bounds bounds = bounds_of(c.activation);
  const int64_t stride = strip.point_stride, pitch = band.pitch();
  for (int64_t tile = 0; tile < strip.tiles; ++tile) {
    for (int64_t lane = 0; lane < kStripChannels; lane += kLanes) {
      float* corner = band.at(0, tile * kTile) + lane;
      const Floats scale = c.scale ? load(scales + lane) : splat(1), bias = load(biases + lane);
      transform_square<kSide, kTile, Transforms<kTile>::output>(
          strip.points + tile * strip.tile_stride + lane, kSide * stride, stride,
          [&](int row, int column, Floats sum) ONNXSCOPE_LAMBDA {
            float* pixel = corner + row * pitch + column * kStripChannels;
            store(clamp(hn::MulAdd(sum, scale, has_residual ? bias + load(pixel) : bias), bounds), pixel);
          });
    }
  }
  if (!is_clamp(c.activation)) simd::unary(c.activation, band.at(0, 0), band.at(0, 0), kTile * pitch);
  band.write(c.y);
}

template <int kTile>
void weights_of_tile(const float* taps, int64_t channels, int64_t width, float* points, int64_t stride) {
  constexpr int kSide = kTile + 2;
  for (int64_t channel = 0; channel < channels; ++channel, taps += 9 * width, points += width) {
    for (int64_t lane = 0; lane < width; lane += kLanes) {
      transform_square<3, kSide, Transforms<kTile>::weights>(
          taps + lane, 3 * width, width, [&](int row, int column, Floats point) ONNXSCOPE_LAMBDA {
            store(point, points + (row * kSide + column) * stride + lane);
          });
    }
  }
}

}  // namespace

void transform_input(const Convolution& convolution, const Strip& strip) {
  (strip.tile == 2 ? input_of_tile<2> : input_of_tile<4>)(convolution, strip);
}

void transform_output(const Convolution& convolution, const Strip& strip) {
  (strip.tile == 2 ? output_of_tile<2> : output_of_tile<4>)(convolution, strip);
}

void transform_weights(int tile, const float* taps, int64_t channels, int64_t width, float* points,
                       int64_t point_stride) {
  (tile == 2 ? weights_of_tile<2> : weights_of_tile<4>)(taps, channels, width, points, point_stride);
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(transform_input);
HWY_EXPORT(transform_output);
HWY_EXPORT(transform_weights);

void transform_input(const Convolution& convolution, const Strip& strip) {
  HWY_DYNAMIC_DISPATCH(transform_input)(convolution, strip);
}

void transform_output(const Convolution& convolution, const Strip& strip) {
  HWY_DYNAMIC_DISPATCH(transform_output)(convolution, strip);
}

void transform_weights(int tile, const float* taps, int64_t channels, int64_t width, float* points,
                       int64_t point_stride) {
  HWY_DYNAMIC_DISPATCH(transform_weights)(tile, taps, channels, width, points, point_stride);
}

}  // namespace onnxscope::simd
#endif
