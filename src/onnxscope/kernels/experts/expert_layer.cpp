#include "onnxscope/kernels/experts/expert_layer.h"

#include <algorithm>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/contraction/contraction_support.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/packed_bits.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {

ExpertLayer::ExpertLayer(KernelSetup& setup, Inputs inputs, int64_t bits)
    : inputs_(inputs), bits_(static_cast<int>(bits)) {
  if (!inputs.scales) {
    constant_floats_ = take_weights(setup, inputs.weights);
    if (constant_floats_ && constant_floats_->type() != DataType::kFloat32)
      constant_floats_ = convert(*constant_floats_, DataType::kFloat32);
    return;
  }
  if (bits != 2 && bits != 3 && bits != 4 && bits != 8) unsupported("no kernel takes weights of {} bits", bits);
  for (const int bytes : {inputs.weights, *inputs.zero_points}) setup.require_type(bytes, {DataType::kUint8});
}

int64_t ExpertLayer::weights_each(const KernelCall& call, int64_t experts) const {
  const int64_t stored = call.input(inputs_.weights).size() / experts;
  return inputs_.scales ? stored * 8 / bits_ : stored;
}

int64_t ExpertLayer::blocks_in_row(const KernelCall& call) const {
  const Tensor& scales = call.input(*inputs_.scales);
  return scales.rank() == 3 ? scales.dim(2) : 1;
}

void ExpertLayer::require_size(const KernelCall& call, int64_t experts, Size size) const {
  const auto require_each = [&](int input, int64_t elements) {
    if (!call.has_input(input)) return;
    require(call.input(input).size() == checked_mul(experts, elements),
            "input {} has {} elements, where {} experts need {} each", input, call.input(input).size(), experts,
            elements);
  };
  require_each(inputs_.bias, size.outputs);
  if (!inputs_.scales) return require_each(inputs_.weights, checked_mul(size.outputs, size.inputs));
  const int64_t blocks = blocks_in_row(call);
  require(size.inputs * bits_ % 8 == 0 && blocks > 0 && size.inputs % blocks == 0,
          "rows of {} weights do not divide into whole bytes and into {} blocks", size.inputs, blocks);
  require_each(inputs_.weights, checked_mul(size.outputs, size.inputs * bits_ / 8));
  require_each(*inputs_.scales, size.outputs * blocks);
  const bool by_row = call.has_input(*inputs_.zero_points) && call.input(*inputs_.zero_points).rank() == 3;
  require_each(*inputs_.zero_points,
               by_row ? size.outputs * ceil_div(blocks * bits_, 8) : ceil_div(size.outputs * blocks * bits_, 8));
}

// Quantised weights are widened a few rows at a time, which are used while they are still in the cache.
void ExpertLayer::apply(const KernelCall& call, int64_t expert, Size size, const float* x, int64_t rows,
                        float* y) const {
  const float* bias = simd::advance(optional_input_floats(call, inputs_.bias), expert * size.outputs);
  const auto product = [&](const float* weights, int64_t first, int64_t count) {
    return simd::Gemm{rows,
                      count,
                      size.inputs,
                      {x, size.inputs},
                      simd::Matrix{weights, size.inputs, true},
                      y + first,
                      size.outputs,
                      {.column_bias = simd::advance(bias, first)}};
  };
  if (!inputs_.scales) {
    const float* weights = constant_floats_ ? constant_floats_->data<float>() : input_floats(call, inputs_.weights);
    return simd::gemm(product(weights + expert * size.outputs * size.inputs, 0, size.outputs));
  }
  constexpr int64_t kWeightsPerThread = 32768;
  const int64_t at_once = rows == 1 ? 8 : 64;
  const int64_t grain = round_up(ceil_div(kWeightsPerThread, size.inputs), at_once);
  parallel_for("quantised expert", size.outputs, grain, [&](int64_t begin, int64_t end) {
    thread_local simd::Scratch scratch;
    auto* weights = scratch.get<float>(at_once * size.inputs);
    for (int64_t first = begin; first < end; first += at_once) {
      const int64_t count = std::min(at_once, end - first);
      dequantize(call, expert, size, first, count, weights);
      simd::gemm_serial(product(weights, first, count));
    }
  });
}

// Zero points are packed like the weights. Each line along their last axis starts at a byte.
void ExpertLayer::dequantize(const KernelCall& call, int64_t expert, Size size, int64_t first, int64_t count,
                             float* to) const {
  const int64_t in_row = blocks_in_row(call), blocks = count * in_row, block_size = size.inputs / in_row;
  const int64_t row = expert * size.outputs + first;
  thread_local simd::Scratch scratch;
  auto* zero_points = scratch.get<float>(blocks);
  if (const Tensor* given = call.optional_input(*inputs_.zero_points)) {
    const bool by_row = given->rank() == 3;
    const int64_t line_bytes = ceil_div((by_row ? 1 : size.outputs) * in_row * bits_, 8);
    for (int64_t i = 0; i < count; ++i) {
      const std::byte* line = given->data() + (by_row ? row + i : expert) * line_bytes;
      for (int64_t j = 0, start = by_row ? 0 : (first + i) * in_row; j < in_row; ++j)
        zero_points[i * in_row + j] = static_cast<float>(packed_code(line, bits_, start + j));
    }
  } else {
    std::fill_n(zero_points, blocks, static_cast<float>(1 << (bits_ - 1)));
  }
  const std::byte* codes = call.input(inputs_.weights).data() + row * (size.inputs * bits_ / 8);
  const float* scales = input_floats(call, *inputs_.scales) + row * in_row;
  if (bits_ != 3 && block_size % 16 == 0) {
    return simd::dequantize_packed(reinterpret_cast<const uint8_t*>(codes), bits_, scales, zero_points, block_size, to,
                                   blocks);
  }
  for (int64_t block = 0; block < blocks; ++block) {
    for (int64_t i = block * block_size; i < (block + 1) * block_size; ++i)
      to[i] = (static_cast<float>(packed_code(codes, bits_, i)) - zero_points[block]) * scales[block];
  }
}

}  // namespace onnxscope
