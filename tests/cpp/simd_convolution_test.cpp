#include <algorithm>
#include <cmath>

#include "onnxscope/kernels/simd/stencil.h"
#include "onnxscope/kernels/simd/winograd.h"
#include "onnxscope/parallel/parallel_for.h"
#include "simd_targets.h"

namespace onnxscope::simd {
namespace {

using SlidingWindow = OnEveryTarget;
ON_EVERY_TARGET(SlidingWindow);

SlidingAxis axis_over(int64_t input, int64_t taps, int64_t stride, int64_t pad) {
  return {input, (input + 2 * pad - taps) / stride + 1, taps, stride, 1, pad};
}

// Calls `visit(tap, element)` for what lies under the window of one output.
void visit_window(SlidingAxes axes, const float* plane, int64_t output, FunctionRef<void(int64_t, float)> visit) {
  const SlidingAxis &down = axes[0], &across = axes[1];
  for (int64_t tap = 0; tap < down.taps * across.taps; ++tap) {
    const int64_t row = output / across.output * down.stride + tap / across.taps - down.pad;
    const int64_t column = output % across.output * across.stride + tap % across.taps - across.pad;
    if (row >= 0 && row < down.input && column >= 0 && column < across.input)
      visit(tap, plane[row * across.input + column]);
  }
}

void expect_convolved(const Convolution& c, double tolerance) {
  const int64_t size = volume(c.axes, &SlidingAxis::output), x_size = volume(c.axes, &SlidingAxis::input),
                taps = volume(c.axes, &SlidingAxis::taps);
  for (int64_t i = 0; i < c.groups * c.outputs * size; ++i) {
    const int64_t channel = i / size;
    double sum = 0;
    for (int64_t j = 0; j < c.inputs; ++j) {
      visit_window(c.axes, c.x + (channel / c.outputs * c.inputs + j) * x_size, i % size,
                   [&](int64_t tap, float x) { sum += x * c.weights[(channel * c.inputs + j) * taps + tap]; });
    }
    ASSERT_NEAR(c.y[i], std::max(sum * c.scale[channel] + c.bias[channel] + c.residual[i], 0.), tolerance) << i;
  }
}

TEST_P(SlidingWindow, EveryAlgorithmConvolvesByTheDefinition) {
  const struct {
    int64_t groups, inputs, outputs, height, width, taps, stride;
  } cases[] = {{1, 5, 19, 6, 70, 3, 1}, {1, 18, 3, 7, 7, 3, 1}, {2, 3, 7, 9, 21, 3, 2},  {2, 30, 8, 7, 7, 1, 1},
               {1, 4, 5, 9, 9, 1, 2},   {5, 1, 2, 9, 19, 3, 1}, {3, 1, 1, 17, 35, 3, 2}, {3, 1, 1, 8, 3, 5, 1},
               {3, 1, 1, 8, 20, 2, 3},  {21, 1, 1, 3, 2, 3, 1}, {40, 1, 1, 1, 1, 5, 1},  {2, 1, 1, 9, 70, 4, 4}};
  const ThreadLimit limit(2);
  for (const auto [groups, inputs, outputs, height, width, taps, stride] : cases) {
    const SlidingAxis axes[] = {axis_over(height, taps, stride, taps / 2), axis_over(width, taps, stride, taps / 2)};
    const PaddedLayout layout(axes);
    const int64_t channels = groups * outputs;
    const std::vector<float> x = random_floats(groups * inputs * height * width),
                             weights = random_floats(channels * inputs * taps * taps);
    const std::vector<float> scale = random_floats(channels), bias = random_floats(channels),
                             residual = random_floats(channels * layout.output_size);
    std::vector<float> y(residual.size(), NAN);
    const Convolution c{1,        groups,       inputs,      outputs,         axes,          x.data(), weights.data(),
                        y.data(), scale.data(), bias.data(), residual.data(), {Unary::kRelu}};
    convolve(c, layout);
    expect_convolved(c, 1e-5);
    if (groups != 1 || taps != 3) continue;
    for (const int tile : {2, 4}) {
      std::fill(y.begin(), y.end(), NAN);
      const int64_t tiles = (height + tile - 1) / tile * ((width + tile - 1) / tile);
      EXPECT_EQ(WinogradFilter(c, tile).convolve(c), tiles * (tile + 2) * (tile + 2) * inputs * outputs);
      expect_convolved(c, tile == 2 ? 1e-5 : 1e-4);
    }
  }
}

TEST_P(SlidingWindow, MaximaIgnoreThePadding) {
  for (const int64_t taps : {2, 3}) {
    const SlidingAxis axes[] = {axis_over(15, taps, 2, 1), axis_over(37, taps, 2, 1)};
    const PaddedLayout layout(axes);
    const std::vector<float> x = random_floats(layout.input_size);
    std::vector<float> y(layout.output_size);
    slide(layout, {x.data(), y.data(), 1});
    for (int64_t i = 0; i < layout.output_size; ++i) {
      float most = -INFINITY;
      visit_window(axes, x.data(), i, [&](int64_t /*tap*/, float element) { most = std::max(most, element); });
      ASSERT_EQ(y[i], most);
    }
  }
}

}  // namespace
}  // namespace onnxscope::simd
