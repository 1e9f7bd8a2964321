#include "onnxscope/kernels/simd/winograd.h"

#include <algorithm>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/gemm_block.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/winograd_transforms.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope::simd {
namespace {

// Added to strides that would be powers of two, and so put every point in one set of the cache.
constexpr int64_t kSkew = 16;

int64_t points_in(int tile) { return (tile + 2) * (tile + 2); }
int64_t padded_channels(int64_t channels) { return round_up(channels, kStripChannels); }

int64_t tile_count(const Convolution& c, int tile) {
  return c.batch * ceil_div(c.axes[0].output, tile) * ceil_div(c.axes[1].output, tile);
}

// These two count in the time of one multiply-add, and were fitted on AVX2 and AVX-512. Wider vectors speed up
// multiplying more than moving, and a layer whose weights are few finds them in a cache.
double winograd_cost(const Convolution& c, int tile) {
  const auto tiles = static_cast<double>(tile_count(c, tile));
  const int64_t outputs = padded_channels(c.outputs), weights = points_in(tile) * c.inputs * outputs;
  const double per_weight_fetched = weights <= 8 * block_floats() ? 6 : 14;
  const double per_point_transformed = 14 + 0.75 * static_cast<double>(lanes());
  return (tiles + per_weight_fetched) * weights +
         per_point_transformed * points_in(tile) * tiles * (padded_channels(c.inputs) + outputs);
}

double plain_cost(const Convolution& c) {
  const double per_element_packed = 0.5 * static_cast<double>(lanes());
  return 9.0 * c.batch * volume(c.axes, &SlidingAxis::output) * c.inputs * (c.outputs + per_element_packed);
}

// A run of tiles, taken through the input transform, the products and the output transform while it is in cache.
class TileRun {
 public:
  TileRun(const Convolution& convolution, int tile, int64_t first, int64_t count)
      : convolution_(convolution), tile_(tile), first_(first), count_(count) {
    thread_local Scratch inputs, outputs;
    inputs_ = points_for(convolution.inputs, inputs);
    outputs_ = points_for(convolution.outputs, outputs);
  }

  void transform_inputs(int64_t begin, int64_t end) const { transform(transform_input, inputs_, begin, end); }
  void transform_outputs(int64_t begin, int64_t end) const { transform(transform_output, outputs_, begin, end); }

  void multiply(const float* panels, int64_t point) const {
    const int64_t depth = convolution_.inputs, columns = padded_channels(convolution_.outputs);
    const int64_t width = block_width(columns, depth);
    for (int64_t column = 0; column < columns; column += width) {
      const int64_t taken = std::min(width, columns - column);
      multiply_block({.rows = count_,
                      .columns = taken,
                      .depth = depth,
                      .a = inputs_.data + point * inputs_.point_stride,
                      .a_stride = inputs_.tile_stride,
                      .panels = panels + column * depth,
                      .c = outputs_.data + point * outputs_.point_stride + column,
                      .c_stride = outputs_.tile_stride,
                      .upcoming = panels + (column + taken) * depth});
    }
  }

 private:
  struct Points {
    float* data;
    int64_t tile_stride, point_stride;
  };

  Points points_for(int64_t channels, Scratch& scratch) const {
    const int64_t tile_stride = padded_channels(channels) + kSkew, point_stride = (count_ * tile_stride) | kSkew;
    return {scratch.get<float>(points_in(tile_) * point_stride), tile_stride, point_stride};
  }

  // `begin` and `end` count groups of kStripChannels channels.
  void transform(void (*apply)(const Convolution&, const Strip&), Points points, int64_t begin, int64_t end) const {
    const int64_t down = ceil_div(convolution_.axes[0].output, tile_),
                  across = ceil_div(convolution_.axes[1].output, tile_);
    for (int64_t channel = begin * kStripChannels; channel < end * kStripChannels; channel += kStripChannels) {
      for (int64_t done = 0; done < count_;) {
        const int64_t row = (first_ + done) / across, column = (first_ + done) % across;
        const int64_t tiles = std::min({kStripTiles, across - column, count_ - done});
        apply(convolution_,
              {tile_, row / down, channel, row % down, column, tiles, points.data + done * points.tile_stride + channel,
               points.tile_stride, points.point_stride});
        done += tiles;
      }
    }
  }

  const Convolution& convolution_;
  int tile_;
  int64_t first_, count_;
  Points inputs_{}, outputs_{};
};

}  // namespace

int winograd_tile(const Convolution& c) {
  const auto suits = [](const SlidingAxis& axis) { return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1; };
  if (c.groups != 1 || c.axes.size() != 2 || !suits(c.axes[0]) || !suits(c.axes[1])) return 0;
  const int tile = winograd_cost(c, 2) < winograd_cost(c, 4) ? 2 : 4;
  return winograd_cost(c, tile) < plain_cost(c) ? tile : 0;
}

WinogradFilter::WinogradFilter(const Convolution& convolution, int tile)
    : tile_(tile),
      point_stride_(convolution.inputs * padded_channels(convolution.outputs) + kSkew),
      panels_(points_in(tile) * point_stride_ * sizeof(float)) {
  constexpr int64_t kChannelsAtOnce = 32;
  const int64_t inputs = convolution.inputs, outputs = padded_channels(convolution.outputs);
  parallel_for("transform weights", outputs, panel_width(), [&](int64_t begin, int64_t end) {
    thread_local Scratch scratch;
    auto* taps = scratch.get<float>(9 * kChannelsAtOnce * panel_width());
    for (int64_t column = begin; column < end; column += panel_width()) {
      const int64_t width = std::min(panel_width(), outputs - column);
      const int64_t columns = std::clamp<int64_t>(convolution.outputs - column, 0, width);
      for (int64_t channel = 0; channel < inputs; channel += kChannelsAtOnce) {
        const int64_t channels = std::min(kChannelsAtOnce, inputs - channel);
        if (columns < width) std::fill_n(taps, 9 * channels * width, 0.F);
        if (columns > 0)
          transpose32(convolution.weights + 9 * (column * inputs + channel), 9 * inputs, columns, 9 * channels, taps,
                      width);
        transform_weights(tile, taps, channels, width, panels_.as<float>() + column * inputs + channel * width,
                          point_stride_);
      }
    }
  });
}

int64_t WinogradFilter::convolve(const Convolution& c) const {
  // Weights that outgrow the caches are fetched anew for each run, and long runs repay that.
  constexpr int64_t kCachedBytes = 3 << 20;
  const int64_t tiles = tile_count(c, tile_), threads = available_threads();
  const int64_t fewest_runs = ceil_div(tiles, panels_.size() > kCachedBytes ? 100 : 30);
  const bool run_per_thread = fewest_runs >= threads;
  const int64_t runs = run_per_thread ? round_up(fewest_runs, threads) : fewest_runs;

  const auto stage = [&](std::string_view label, int64_t size, LoopBody body) {
    run_per_thread ? body(0, size) : parallel_for(label, size, 1, body);
  };
  const auto convolve_runs = [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const TileRun run(c, tile_, tiles * i / runs, tiles * (i + 1) / runs - tiles * i / runs);
      stage("winograd input", ceil_div(c.inputs, kStripChannels),
            [&](int64_t begin, int64_t end) { run.transform_inputs(begin, end); });
      stage("winograd products", points_in(tile_), [&](int64_t begin, int64_t end) {
        for (int64_t point = begin; point < end; ++point)
          run.multiply(panels_.as<float>() + point * point_stride_, point);
      });
      stage("winograd output", ceil_div(c.outputs, kStripChannels),
            [&](int64_t begin, int64_t end) { run.transform_outputs(begin, end); });
    }
  };
  run_per_thread ? parallel_for("winograd", runs, 1, convolve_runs) : convolve_runs(0, runs);
  return tiles * points_in(tile_) * c.inputs * c.outputs;
}

}  // namespace onnxscope::simd
