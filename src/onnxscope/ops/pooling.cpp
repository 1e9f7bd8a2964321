#include "onnxscope/ops/contraction.h"
#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/window.h"

namespace onnxscope {
namespace {

Dims pool_taps(const OpContext& context) {
  require(context.attributes().has("kernel_shape"), "the attribute 'kernel_shape' is missing");
  return to_dims(context.attributes().integers("kernel_shape"));
}

void set_pooled_shape(OpContext& context, bool channels_last) {
  const Images x(context.shape(0), channels_last);
  const WindowAttributes window(context.attributes());
  const WindowAxes axes = window.slide(x.spatial, pool_taps(context));
  for (const WindowAxis& axis : axes) {
    if (!context.in_analysis() || (window.ceil_mode && axis.output != 0)) continue;
    if (const std::optional<std::string> misfit = misfit_of(axis)) {
      context.surroundings().warn(
          context.node(), "window-too-large",
          fmt::format("{}. As in onnxruntime, the output's size there is {}", *misfit, axis.output));
    }
  }
  for (int i = 0; i < context.output_count(); ++i) context.set_shape(i, x.resized(axes, &WindowAxis::output).shape());
}

void pool_shape(OpContext& context) {
  context.set_type(1, DataType::kInt64);
  set_pooled_shape(context, context.attributes().flag("channels_last"));
}

void channels_last_pool_shape(OpContext& context) { set_pooled_shape(context, true); }

void global_pool_shape(OpContext& context) {
  Dims shape = context.shape_of_rank_at_least(0, 2);
  const size_t channels = context.attributes().flag("channels_last") ? shape.size() - 1 : 1;
  for (size_t i = 1; i < shape.size(); ++i) {
    if (i != channels) shape[i] = 1;
  }
  context.set_shape(0, std::move(shape));
}

ShapeRule with_scalar_quantization(ShapeRule rule) {
  return [rule = std::move(rule)](OpContext& context) {
    for (int input = 1; input <= 4; ++input) require_elements(context, input, 1);
    rule(context);
  };
}

CostRule flops_per_tap(int64_t steps) {
  return [steps](const OpContext& context) {
    return Cost{.other_flops = context.output_elements(0) * product(pool_taps(context)) * steps};
  };
}

void unpool_shape(OpContext& context) {
  require_elements(context, 1, context.elements(0));
  const Images x(context.shape(0));
  const WindowAxes axes = WindowAttributes(context.attributes()).slide_transposed(x.spatial, pool_taps(context));
  Dims shape = context.has_input(2) ? context.values(2) : x.resized(axes, &WindowAxis::input).shape();
  require(shape.size() == axes.size() + 2, "'output_shape' has {} values for an input of rank {}", shape.size(),
          axes.size() + 2);
  context.set_shape(0, std::move(shape));
}

void region_pool_shape(OpContext& context) {
  const std::vector<int64_t>& pooled = context.attributes().integers("pooled_shape");
  require(pooled.size() == 2, "'pooled_shape' must have 2 values, but has {}", pooled.size());
  agree(context.shape(1, 2)[1], 5, "the length of a region and the 5 values that it needs");
  context.set_shape(0, {context.shape(1)[0], context.shape(0, 4)[1], pooled[0], pooled[1]});
}

}  // namespace

void add_pooling_operators(OperatorTable& table) {
  table.add({kOnnx, "MaxPool", 1, 1, {1, 2}, pool_shape, flops_per_tap(1)});
  table.add({kOnnx, "AveragePool", 1, 1, 1, pool_shape, flops_per_tap(1)});
  table.add({kOnnx, "LpPool", 1, 1, 1, pool_shape, flops_per_tap(2)});
  table.add({kOnnx, "GlobalMaxPool", 1, 1, 1, global_pool_shape, flops_per_input(1)});
  table.add({kOnnx, "GlobalAveragePool", 1, 1, 1, global_pool_shape, flops_per_input(1)});
  table.add({kOnnx, "GlobalLpPool", 1, 1, 1, global_pool_shape, flops_per_input(2)});
  table.add({kOnnx, "MaxUnpool", 9, {2, 3}, 1, unpool_shape, moves_data, inputs_at(1, 2)});
  table.add({kOnnx, "MaxRoiPool", 1, 2, 1, region_pool_shape, flops_per_output(1), inputs_at(1)});

  table.add({kMicrosoft, "NhwcMaxPool", 1, 1, 1, channels_last_pool_shape, flops_per_tap(1)});
  table.add({kMicrosoft, "MaxpoolWithMask", 1, 2, 1, pool_shape, flops_per_tap(1), inputs_at(1)});
  table.add({kMicrosoft, "QLinearAveragePool", 1, {4, 5}, 1, with_scalar_quantization(pool_shape), flops_per_tap(1)});
  table.add({kMicrosoft, "QLinearGlobalAveragePool", 1, 5, 1, with_scalar_quantization(global_pool_shape),
             flops_per_input(1)});
}

}  // namespace onnxscope
