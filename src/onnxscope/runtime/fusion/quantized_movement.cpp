#include <algorithm>
#include <utility>

#include "onnxscope/kernels/quantized/fused.h"
#include "onnxscope/ops/window.h"
#include "onnxscope/runtime/fusion/patterns.h"
#include "onnxscope/runtime/fusion/quantized_values.h"

namespace onnxscope {
namespace {

constexpr int64_t kLargestBytePool = 4096;  // taps, whose sum float32 holds exactly

// Dense, and padded by less than its size, so that it always meets the input.
bool has_usual_window(const Node& pool) {
  const Attributes attributes(pool);
  const WindowAttributes window(attributes);
  const Shape& taps = window.kernel_shape;
  if (taps.empty() || (window.ceil_mode && attributes.flag("count_include_pad"))) return false;
  double size = 1;
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    if (axis < window.strides.size() && window.strides[axis] > 2 * taps[axis]) return false;
    size *= static_cast<double>(taps[axis]);
  }
  for (size_t i = 0; i < window.pads.size(); ++i) {
    if (window.pads[i] >= taps[i % taps.size()]) return false;
  }
  return size <= kLargestBytePool && std::ranges::count(window.dilations, 1) == std::ssize(window.dilations);
}

std::optional<QuantizedResult> unclamped_result(const Rewriter& rewriter, Step& step) {
  const std::optional<QuantizedResult> result = quantized_result(rewriter, step);
  return result && result->clamp.kind == simd::Unary::kIdentity ? result : std::nullopt;
}

}  // namespace

void fuse_quantized_pool(Rewriter& rewriter, Step& step) {
  struct Pool {
    std::string_view plain, quantized;
    Kernel (*make)(KernelSetup&, ByteScale, ByteScale);
  };
  static constexpr Pool kPools[] = {
      {"MaxPool", "MaxPool", make_quantized_max_pool},
      {"AveragePool", "QLinearAveragePool", make_quantized_average_pool},
      {"GlobalAveragePool", "QLinearGlobalAveragePool", make_quantized_global_average_pool}};
  const Pool* pool = std::ranges::find(kPools, plain_op_type(*step.node), &Pool::plain);
  if (pool == std::end(kPools) || Attributes(*step.node).flag("channels_last")) return;
  std::optional<QuantizedOperand> x = quantized_operand(rewriter, step, 0);
  std::optional<QuantizedResult> result = unclamped_result(rewriter, step);
  if (const DataType type = rewriter.fact(input_of(step, 0)).type; step.node->is("MaxPool") && is_byte(type)) {
    x = {input_of(step, 0), {type}};
    result = {&step, {type}};
  }
  if (!x || !result || rewriter.rank(x->bytes).value_or(0) < 3) return;
  if (surely_less((*rewriter.fact(x->bytes).shape)[1], kFewestByteChannels)) return;
  if (pool->plain != "GlobalAveragePool" && !has_usual_window(*step.node)) return;
  const auto make = [pool, from = x->scale, to = result->scale](KernelSetup& setup) {
    setup.attributes().ignore({"channels_last"});
    return pool->make(setup, from, to);
  };
  rewriter.replace(*result->last, quantized_node(step, pool->quantized, {x->bytes}, *result->last),
                   {{.shape = quantized_shape(step, result->scale.type), .make = make, .pixel_inputs = inputs_at(0)}});
}

void fuse_quantized_concat(Rewriter& rewriter, Step& step) {
  if (plain_op_type(*step.node) != "Concat") return;
  const std::optional<QuantizedResult> result = unclamped_result(rewriter, step);
  if (!result) return;
  std::vector<ValueId> inputs;
  std::vector<ByteScale> scales;
  for (size_t i = 0; i < operand_count(step); ++i) {
    const std::optional<QuantizedOperand> part = quantized_operand(rewriter, step, i);
    if (!part) return;
    inputs.push_back(part->bytes);
    scales.push_back(part->scale);
  }
  const auto make = [scales, to = result->scale](KernelSetup& setup) {
    return make_quantized_concat(setup, scales, to);
  };
  rewriter.replace(*result->last, quantized_node(step, "QLinearConcat", std::move(inputs), *result->last),
                   {{quantized_shape(step, result->scale.type), make}});
}

}  // namespace onnxscope
