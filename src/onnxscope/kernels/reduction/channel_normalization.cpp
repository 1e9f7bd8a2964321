#include <algorithm>
#include <cmath>

#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/normalization.h"

// The norms of [batch, channels, ...].
namespace onnxscope {
namespace {

simd::Moments channel_moments(const float* x, const AxisSplit& split, int64_t channel) {
  double means = 0, squares = 0;
  for (int64_t sample = 0; sample < split.outer && split.inner > 0; ++sample) {
    const simd::Moments plane = simd::moments(x + (sample * split.extent + channel) * split.inner, split.inner);
    means += plane.mean;
    squares += plane.variance + static_cast<double>(plane.mean) * plane.mean;
  }
  const double mean = means / split.outer;
  return {static_cast<float>(mean), static_cast<float>(squares / split.outer - mean * mean)};
}

// Those to normalise by. Training takes the batch's own, and moves the running ones towards them.
simd::Moments batch_statistics(const KernelCall& call, const BatchNormAttributes& attributes, const AxisSplit& split,
                               int64_t channel) {
  const simd::Moments stored{input_floats(call, 3)[channel], input_floats(call, 4)[channel]};
  const simd::Moments used = attributes.training ? channel_moments(input_floats(call, 0), split, channel) : stored;
  if (float* mean = optional_output_floats(call, 1))
    mean[channel] = std::lerp(used.mean, stored.mean, attributes.momentum);
  if (float* variance = optional_output_floats(call, 2)) {
    variance[channel] = std::lerp(used.variance, stored.variance, attributes.momentum);
  }
  return used;
}

void batch_norm(const KernelCall& call, const BatchNormAttributes& attributes) {
  const Tensor& input = call.input(0);
  const AxisSplit split(input.rank() == 1 ? Shape{input.size(), 1} : input.shape(), 1,
                        attributes.spatial ? 1 : std::max<int64_t>(input.rank() - 1, 1));
  thread_local simd::Scratch scratch;
  auto* scales = scratch.get<float>(2 * split.extent);
  float* shifts = scales + split.extent;
  const float *gamma = input_floats(call, 1), *beta = input_floats(call, 2);
  for (int64_t c = 0; c < split.extent; ++c) {
    const simd::Moments statistics = batch_statistics(call, attributes, split, c);
    scales[c] = gamma[c] / std::sqrt(statistics.variance + attributes.epsilon);
    shifts[c] = beta[c] - statistics.mean * scales[c];
  }
  if (input.size() == 0) return;

  const auto* x = input.data<float>();
  auto* y = output_floats(call, 0);
  const int64_t size = split.inner == 1 ? split.extent : split.inner;
  for_each_row("batch norm", input.size() / size, size, [&](int64_t row) {
    if (split.inner == 1) return simd::normalize(x + row * size, 0, 1, scales, shifts, y + row * size, size);
    simd::scale_shift(x + row * size, scales[row % split.extent], shifts[row % split.extent], y + row * size, size);
  });
}

Kernel make_batch_norm(KernelSetup& setup) {
  if (setup.node().has_output(3) || setup.node().has_output(4)) unsupported("no kernel gives the saved statistics");
  return [attributes = BatchNormAttributes(setup.attributes(), setup.node())](KernelCall& call) {
    batch_norm(call, attributes);
  };
}

void group_norm(const KernelCall& call, int64_t groups, float epsilon) {
  const AxisSplit split(call.input(0).shape(), 1);
  const int64_t members = split.extent / groups, size = members * split.inner;
  const bool per_channel = call.input(1).size() == split.extent;
  const float *gamma = input_floats(call, 1), *beta = input_floats(call, 2);
  for_each_row("group norm", split.outer * groups, 3 * size, [&](int64_t row) {
    const float* x = input_floats(call, 0) + row * size;
    float* y = output_floats(call, 0) + row * size;
    const simd::Moments moments = simd::moments(x, size);
    const float factor = 1 / std::sqrt(moments.variance + epsilon);
    for (int64_t member = 0; member < members; ++member) {
      const int64_t at = per_channel ? row % groups * members + member : row % groups;
      const float scale = gamma[at] * factor;
      simd::scale_shift(x + member * split.inner, scale, beta[at] - moments.mean * scale, y + member * split.inner,
                        split.inner);
    }
  });
}

// Instance normalisation has a group for each channel.
Kernel make_group_norm(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  attributes.ignore({"consumed_inputs", "stash_type"});
  const int64_t groups = setup.node().is("GroupNormalization") ? attributes.integer("num_groups") : 0;
  return [groups, epsilon = attributes.real("epsilon", 1e-5F)](KernelCall& call) {
    group_norm(call, groups > 0 ? groups : call.input(0).dim(1), epsilon);
  };
}

void local_response_norm(const KernelCall& call, const LrnAttributes& attributes) {
  const AxisSplit split(call.input(0).shape(), 1);
  const int64_t size = split.inner;
  const float* x = input_floats(call, 0);
  for_each_row("local response norm", split.outer * split.extent, 16 * size, [&](int64_t plane) {
    const int64_t channel = plane % split.extent;
    const int64_t first = plane - std::min(channel, (attributes.size - 1) / 2);
    const int64_t last = plane + std::min(split.extent - 1 - channel, attributes.size / 2);
    thread_local simd::Scratch scratch;
    auto* squares = scratch.get<float>(size);
    float* y = output_floats(call, 0) + plane * size;
    std::fill_n(y, size, attributes.bias);
    for (int64_t other = first; other <= last; ++other) {
      simd::binary(simd::Binary::kMul, x + other * size, x + other * size, squares, size);
      simd::add_scaled(squares, attributes.alpha / attributes.size, y, size);
    }
    simd::unary({simd::Unary::kLog}, y, y, size);
    simd::scale_shift(y, -attributes.beta, 0, y, size, {simd::Unary::kExp});
    simd::binary(simd::Binary::kMul, x + plane * size, y, y, size);
  });
}

Kernel make_local_response_norm(KernelSetup& setup) {
  return [attributes = LrnAttributes(setup.attributes())](KernelCall& call) { local_response_norm(call, attributes); };
}

}  // namespace

void add_channel_normalization_kernels(KernelTable& table) {
  table.add(computed_in_float32({kOnnx, "BatchNormalization", make_batch_norm, Aliasing::kInPlace}));
  table.add(computed_in_float32({kOnnx, "InstanceNormalization", make_group_norm, Aliasing::kInPlace}));
  table.add(computed_in_float32({kOnnx, "GroupNormalization", make_group_norm, Aliasing::kInPlace}));
  table.add(computed_in_float32({kOnnx, "LRN", make_local_response_norm}));
}

}  // namespace onnxscope
