#include "onnxscope/kernels/simd/convolution.h"

#include <algorithm>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/stencil.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope::simd {
namespace {

constexpr int64_t kCopiesPerThread = 32 * 1024;

bool is_pointwise(SlidingAxes axes) {
  return std::all_of(axes.begin(), axes.end(), [](const SlidingAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.pad == 0 && axis.input == axis.output;
  });
}

// All of the product but its right-hand operand.
Gemm product_of_group(const Convolution& c, int64_t image_and_group) {
  const int64_t places = volume(c.axes, &SlidingAxis::output), depth = c.inputs * volume(c.axes, &SlidingAxis::taps);
  const int64_t channel = image_and_group % c.groups * c.outputs, start = image_and_group * c.outputs * places;
  return {.m = c.outputs,
          .n = places,
          .k = depth,
          .a = {c.weights + channel * depth, depth},
          .c = c.y + start,
          .c_stride = places,
          .epilogue = {.row_bias = advance(c.bias, channel),
                       .residual = advance(c.residual, start),
                       .activation = c.activation,
                       .row_scale = advance(c.scale, channel)}};
}

void convolve_pointwise(const Convolution& c) {
  gemm_batch(c.batch * c.groups, [&](int64_t i) {
    Gemm product = product_of_group(c, i);
    product.b = Matrix{c.x + i * product.k * product.n, product.n};
    return product;
  });
}

// The padded input of a convolution, from which the patches of each image and group are read.
class PatchSource {
 public:
  // Borrows the thread's working memory: one may live on a thread at a time.
  PatchSource(const Convolution& c, const PaddedLayout& layout);

  Patches patches(int64_t image_and_group) const;

 private:
  const PaddedLayout& layout_;
  int64_t group_size_;
  float* padded_;
  int64_t* row_offsets_;
};

PatchSource::PatchSource(const Convolution& c, const PaddedLayout& layout)
    : layout_(layout), group_size_(checked_mul(c.inputs, layout_.size)) {
  thread_local Scratch planes, offsets;
  padded_ = planes.get<float>(checked_mul(c.batch * c.groups, group_size_));
  int64_t* offset = row_offsets_ = offsets.get<int64_t>(c.inputs * layout_.tap_offsets.size());
  for (int64_t channel = 0; channel < c.inputs; ++channel) {
    for (const int64_t tap : layout_.tap_offsets) *offset++ = channel * layout_.size + tap;
  }
  parallel_for("pad input", c.batch * c.groups * c.inputs, ceil_div(kCopiesPerThread, layout_.size),
               [&](int64_t begin, int64_t end) {
                 pad_planes(layout_, c.x + begin * layout_.input_size, end - begin, 0, padded_ + begin * layout_.size);
               });
}

Patches PatchSource::patches(int64_t image_and_group) const {
  return {padded_ + image_and_group * group_size_, row_offsets_, layout_.line_offsets.data(), layout_.line_length};
}

bool is_depthwise(const Convolution& c) { return c.inputs == 1 && c.outputs <= 4; }

// A few images at a time, so that the padded copy stays near the caches.
void convolve_patches(const Convolution& c, const PaddedLayout& layout) {
  constexpr int64_t kFloatsAtOnce = 256 * 1024;
  const int64_t x_size = c.groups * c.inputs * volume(c.axes, &SlidingAxis::input);
  const int64_t y_size = c.groups * c.outputs * volume(c.axes, &SlidingAxis::output);
  const int64_t at_once = ceil_div(kFloatsAtOnce, x_size);
  for (int64_t image = 0; image < c.batch; image += at_once) {
    Convolution some = c;
    some.batch = std::min(at_once, c.batch - image);
    some.x += image * x_size;
    some.y += image * y_size;
    some.residual = advance(c.residual, image * y_size);
    const PatchSource source(some, layout);
    gemm_batch(some.batch * c.groups, [&](int64_t i) {
      Gemm product = product_of_group(some, i);
      product.b = source.patches(i);
      return product;
    });
  }
}

}  // namespace

void convolve(const Convolution& c, const PaddedLayout& layout) {
  if (is_depthwise(c)) {
    slide(layout, {.x = c.x,
                   .y = c.y,
                   .planes = c.batch * c.groups,
                   .weights = c.weights,
                   .channels = c.groups * c.outputs,
                   .multiplier = c.outputs,
                   .scale = c.scale,
                   .bias = c.bias,
                   .residual = c.residual,
                   .activation = c.activation});
  } else if (is_pointwise(c.axes)) {
    convolve_pointwise(c);
  } else {
    convolve_patches(c, layout);
  }
}

void convolve_transposed(const Convolution& c, const PaddedLayout& layout) {
  constexpr int64_t kRowsAtOnce = 48;
  const int64_t taps = volume(c.axes, &SlidingAxis::taps);
  const int64_t x_size = volume(c.axes, &SlidingAxis::output), y_size = volume(c.axes, &SlidingAxis::input);
  const int64_t at_once = std::min(ceil_div(kRowsAtOnce, taps), ceil_div(c.outputs, available_threads()));
  const int64_t pieces = ceil_div(c.outputs, at_once);
  const int64_t grain = ceil_div(kCopiesPerThread, checked_mul(at_once * taps, x_size));
  parallel_for("transposed convolution", c.batch * c.groups * pieces, grain, [&](int64_t begin, int64_t end) {
    thread_local Scratch scratch;
    auto* shares = scratch.get<float>(at_once * taps * x_size);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t image_and_group = i / pieces, group = image_and_group % c.groups, first = i % pieces * at_once;
      const int64_t channels = std::min(at_once, c.outputs - first);
      const Matrix weights{c.weights + (group * c.inputs * c.outputs + first) * taps, c.outputs * taps, true};
      gemm_serial({channels * taps, x_size, c.inputs, weights,
                   Matrix{c.x + image_and_group * c.inputs * x_size, x_size}, shares, x_size});
      for (int64_t j = 0; j < channels; ++j) {
        const int64_t start = (image_and_group * c.outputs + first + j) * y_size;
        float* y = c.y + start;
        scatter_taps(layout, shares + j * taps * x_size, y);
        const int64_t channel = group * c.outputs + first + j;
        scale_shift(y, c.scale ? c.scale[channel] : 1, c.bias ? c.bias[channel] : 0, y, y_size);
        if (c.residual) binary(Binary::kAdd, y, c.residual + start, y, y_size);
        unary(c.activation, y, y, y_size);
      }
    }
  });
}

}  // namespace onnxscope::simd
