#include "onnxscope/ops/contraction.h"
#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/window.h"

namespace onnxscope {
namespace {

// Where a member of the family keeps its operands.
struct ConvolutionForm {
  int weights = 1;
  int bias = 2;
  bool channels_last = false;
  bool weights_channels_last = false;
};

constexpr ConvolutionForm kIntegerForm{.bias = 4};  // it has none
constexpr ConvolutionForm kQuantizedForm{.weights = 3, .bias = 8};
constexpr ConvolutionForm kDeformableForm{.bias = 3};

int64_t group_count(const OpContext& context) { return positive_attribute(context.attributes(), "group", 1); }

void require_channels(const OpContext& context, int weights, const Dim& given, const Dim& taken, const Dim& grouped) {
  const int64_t groups = group_count(context);
  if (surely_differ(given, taken) || surely_differ(floor_mod(grouped, groups), 0)) {
    fail("the channels of the input {} do not match the weights {} in {} group(s)", text_of(context.shape(0)),
         text_of(context.shape(weights)), groups);
  }
}

// Returns the number of output channels.
Dim set_convolved_shape(OpContext& context, ConvolutionForm form) {
  const Images filters(context.shape(form.weights), form.weights_channels_last);
  const Images x(context.shape(0), form.channels_last || context.attributes().flag("channels_last"));
  require_channels(context, form.weights, x.channels, filters.channels * group_count(context), filters.batch);
  require_elements(context, form.bias, filters.batch);
  const WindowAxes axes = WindowAttributes(context.attributes()).slide(x.spatial, filters.spatial);
  for (const WindowAxis& axis : axes) {
    if (const std::optional<std::string> misfit = misfit_of(axis)) fail("{}", *misfit);
  }
  Images y = x.resized(axes, &WindowAxis::output);
  y.channels = filters.batch;
  context.set_shape(0, y.shape());
  return y.channels;
}

ShapeRule convolution_shape(ConvolutionForm form) {
  return [form](OpContext& context) { set_convolved_shape(context, form); };
}

void fused_convolution_shape(OpContext& context) {
  set_convolved_shape(context, {});
  require_elements(context, 3, context.output_elements(0));
}

Dim filter_size(const OpContext& context, int weights) {
  return product(std::span(context.shape_of_rank_at_least(weights, 3)).subspan(1));
}

Cost convolution_cost(const OpContext& context) { return contraction_cost(context, filter_size(context, 1), {2, 3}); }

void integer_convolution_shape(OpContext& context) {
  context.set_type(0, DataType::kInt32);
  require_elements(context, 2, 1);
  require_per_channel(context, {3}, set_convolved_shape(context, kIntegerForm));
}

Cost integer_convolution_cost(const OpContext& context) {
  return contraction_cost(context, filter_size(context, 1), {});
}

void quantized_convolution_shape(OpContext& context) {
  context.set_type(0, context.type(7));
  for (const int scalar : {1, 2, 6, 7}) require_elements(context, scalar, 1);
  require_per_channel(context, {4, 5}, set_convolved_shape(context, kQuantizedForm));
}

Cost quantized_convolution_cost(const OpContext& context) {
  return contraction_cost(context, filter_size(context, 3), {6, 7, 8});
}

void deformable_convolution_shape(OpContext& context) {
  set_convolved_shape(context, kDeformableForm);
  Images samples(context.output_shape(0));
  const int64_t offset_groups = positive_attribute(context.attributes(), "offset_group", 1);
  divide_evenly(context.shape(0)[1], offset_groups, "the input's channels");
  samples.channels = product(Images(context.shape(1)).spatial) * offset_groups;
  require_elements(context, 4, product(samples.shape()));
  require_elements(context, 2, product(samples.shape()) * std::ssize(samples.spatial));
}

// Each sample blends the corners around it, and may be weighted by the mask.
Cost deformable_convolution_cost(const OpContext& context) {
  Cost cost = contraction_cost(context, filter_size(context, 1), {3});
  const Images y(context.output_shape(0));
  const Dim samples = y.batch * product(y.spatial) * filter_size(context, 1) * group_count(context);
  const Dim corners = product(Dims(y.spatial.size(), 2));
  cost.other_flops += samples * (corners * 2 - (context.has_input(4) ? 0 : 1));
  return cost;
}

void set_transposed_shape(OpContext& context, const WindowAttributes& window, int bias) {
  const Images filters(context.shape(1)), x(context.shape(0));
  require_channels(context, 1, x.channels, filters.batch, filters.batch);
  Images y = x.resized(window.slide_transposed(x.spatial, filters.spatial), &WindowAxis::input);
  y.channels = filters.channels * group_count(context);
  require_elements(context, bias, y.channels);
  context.set_shape(0, y.shape());
}

void transposed_shape(OpContext& context) { set_transposed_shape(context, WindowAttributes(context.attributes()), 2); }

void dynamic_pads_shape(OpContext& context) {
  WindowAttributes window(context.attributes());
  if (context.has_input(2)) window.pads = context.integers(2);
  set_transposed_shape(context, window, 3);
}

// Every input element is multiplied by a whole filter, however many of those products the padding then drops.
CostRule transposed_cost(int bias) {
  return [bias](const OpContext& context) {
    Cost cost = contraction_cost(context, 0, {bias});
    cost.macs = context.elements(0) * filter_size(context, 1);
    return cost;
  };
}

void causal_convolution_shape(OpContext& context) {
  const Attributes& attributes = context.attributes();
  context.set_shape(0, context.shape(0));
  if (attributes.flag("channels_last") || attributes.flag("state_window")) {
    if (!context.has_input(3)) throw NotKnown("the layout of the state is known only from a past state");
    return context.set_shape(1, context.shape(3));
  }
  const int64_t dilation = positive_attribute(attributes, "dilation", 1);
  const Images filters(context.shape(1));
  Images state(context.shape(0));
  require_channels(context, 1, state.channels * filters.channels, filters.batch, 0);
  require(!surely_differ(filters.channels, 1) && filters.spatial.back() != 0,
          "the weights must have the shape [channels, 1, taps]");
  state.spatial.back() = (filters.spatial.back() - 1) * dilation;
  require_elements(context, 2, state.channels);
  require_elements(context, 3, product(state.shape()));
  context.set_shape(1, state.shape());
}

Cost causal_convolution_cost(const OpContext& context) {
  const bool idle_activation = context.attributes().text("activation", "") == "none";
  return contraction_cost(context, filter_size(context, 1), {2}, idle_activation ? -1 : 0);
}

}  // namespace

void add_convolution_operators(OperatorTable& table) {
  table.add({kOnnx, "Conv", 1, {2, 3}, 1, convolution_shape({}), convolution_cost});
  table.add({kOnnx, "ConvInteger", 10, {2, 4}, 1, integer_convolution_shape, integer_convolution_cost});
  table.add({kOnnx, "QLinearConv", 10, {8, 9}, 1, quantized_convolution_shape, quantized_convolution_cost});
  table.add({kOnnx, "DeformConv", 19, {3, 5}, 1, deformable_convolution_shape, deformable_convolution_cost});
  table.add({kOnnx, "ConvTranspose", 1, {2, 3}, 1, transposed_shape, transposed_cost(2)});
  table.add({kOnnx, "CausalConvWithState", 27, {2, 4}, {1, 2}, causal_convolution_shape, causal_convolution_cost});

  table.add({kMicrosoft, "FusedConv", 1, {2, 4}, 1, fused_convolution_shape, convolution_cost});
  table.add({kMicrosoft,
             "NhwcConv",
             1,
             {2, 3},
             1,
             convolution_shape({.channels_last = true, .weights_channels_last = true}),
             convolution_cost});
  table.add({kMicrosoft, "NhwcFusedConv", 1, {2, 4}, 1, convolution_shape({.channels_last = true}), convolution_cost});
  table.add({kMicrosoft, "QLinearConv", 1, {8, 9}, 1, quantized_convolution_shape, quantized_convolution_cost});
  table.add(
      {kMicrosoft, "ConvTransposeWithDynamicPads", 1, {2, 4}, 1, dynamic_pads_shape, transposed_cost(3), inputs_at(2)});
  table.add({kMicrosoft, "CausalConvWithState", 1, {2, 4}, {1, 3}, causal_convolution_shape, causal_convolution_cost});
}

}  // namespace onnxscope
