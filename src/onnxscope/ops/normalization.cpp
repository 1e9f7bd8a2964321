#include "onnxscope/ops/normalization.h"

#include <algorithm>

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

void batch_norm_shape(OpContext& context) {
  const BatchNormAttributes attributes(context.attributes(), context.node());
  for (int i = 1; i < context.output_count(); ++i) context.set_type(i, context.type(3));
  const Dims& x = context.shape_of_rank_at_least(0, 1);
  context.set_shape(0, x);
  const Dim channels = x.size() > 1 ? x[1] : 1;
  const Dim statistics = attributes.spatial ? channels : product(std::span(x).subspan(1));
  for (int i = 1; i <= 4; ++i) require_elements(context, i, statistics);
  for (int i = 1; i < context.output_count(); ++i) context.set_shape(i, context.shape(3));
}

Cost batch_norm_cost(const OpContext& context) {
  const bool training = BatchNormAttributes(context.attributes(), context.node()).training;
  return {.other_flops = context.elements(0) * (training ? kLayerNormSteps + 1 : 4)};
}

void instance_norm_shape(OpContext& context) {
  const Dims& x = context.shape_of_rank_at_least(0, 2);
  context.set_shape(0, x);
  for (const int i : {1, 2}) require_elements(context, i, x[1]);
}

// Scale and bias were given for each group at first, and for each channel since opset 21.
void group_norm_shape(OpContext& context) {
  const Dims& x = context.shape_of_rank_at_least(0, 2);
  context.set_shape(0, x);
  const int64_t groups = positive_attribute(context.attributes(), "num_groups");
  divide_evenly(x[1], groups, "groups");
  const bool per_group = context.has_shape(1) && context.elements(1) == groups;
  for (const int i : {1, 2}) require_elements(context, i, per_group ? groups : x[1]);
}

void layer_norm_shape(OpContext& context) {
  const LayerNormAttributes attributes(context.attributes());
  for (const int i : {1, 2}) context.set_type(i, attributes.stash_type);
  const Dims& x = context.shape(0);
  context.set_shape(0, x);
  Dims statistics = x;
  std::fill(statistics.begin() + normalize_axis(attributes.axis, std::ssize(x)), statistics.end(), 1);
  for (const int i : {1, 2}) {
    context.set_shape(i, statistics);
    require_broadcast_to(context, i, x);
  }
}

void rms_norm_shape(OpContext& context) {
  context.set_type(0, context.type(1));
  layer_norm_shape(context);
}

Cost layer_norm_cost(const OpContext& context) {
  return {.other_flops = context.elements(0) * (kLayerNormSteps + (context.has_input(2) ? 1 : 0))};
}

void lp_norm_shape(OpContext& context) {
  same_shape(context);
  normalize_axis(context.attributes().integer("axis", -1), std::ssize(context.shape(0)));
}

void mean_variance_norm_shape(OpContext& context) {
  same_shape(context);
  normalize_axes(mean_variance_axes(context.attributes()), std::ssize(context.shape(0)));
}

void lrn_shape(OpContext& context) { context.set_shape(0, context.shape_of_rank_at_least(0, 2)); }

Cost lrn_cost(const OpContext& context) {
  return {.other_flops = context.elements(0) * (Dim(LrnAttributes(context.attributes()).size) + 4)};
}

}  // namespace

BatchNormAttributes::BatchNormAttributes(const Attributes& attributes, const Node& node)
    : epsilon(attributes.real("epsilon", 1e-5F)),
      momentum(attributes.real("momentum", 0.9F)),
      spatial(attributes.flag("spatial", true)),
      training(attributes.flag("training_mode") || (node.opset < 14 && node.has_output(1))) {
  attributes.ignore({"is_test", "consumed_inputs"});
}

LayerNormAttributes::LayerNormAttributes(const Attributes& attributes)
    : axis(attributes.integer("axis", -1)),
      epsilon(attributes.real("epsilon", 1e-5F)),
      stash_type(attributes.type("stash_type", DataType::kFloat32)) {}

LrnAttributes::LrnAttributes(const Attributes& attributes)
    : size(positive_attribute(attributes, "size")),
      alpha(attributes.real("alpha", 1e-4F)),
      beta(attributes.real("beta", 0.75F)),
      bias(attributes.real("bias", 1)) {}

std::vector<int64_t> mean_variance_axes(const Attributes& attributes) {
  if (attributes.has("axes")) return attributes.integers("axes");
  if (attributes.flag("across_channels")) return {1, 2, 3};
  return attributes.has("across_channels") ? std::vector<int64_t>{2, 3} : std::vector<int64_t>{0, 2, 3};
}

void add_normalization_operators(OperatorTable& table) {
  table.add({kOnnx, "BatchNormalization", 1, 5, {1, 5}, batch_norm_shape, batch_norm_cost});
  table.add({kOnnx, "InstanceNormalization", 1, 3, 1, instance_norm_shape, flops_per_input(kLayerNormSteps + 1)});
  table.add({kOnnx, "GroupNormalization", 18, 3, 1, group_norm_shape, flops_per_input(kLayerNormSteps + 1)});
  table.add({kOnnx, "LayerNormalization", 17, {2, 3}, {1, 3}, layer_norm_shape, layer_norm_cost});
  table.add({kOnnx, "RMSNormalization", 23, 2, 1, rms_norm_shape, flops_per_input(kRmsNormSteps)});
  table.add({kMicrosoft, "SimplifiedLayerNormalization", 1, 2, {1, 2}, rms_norm_shape, flops_per_input(kRmsNormSteps)});
  table.add({kOnnx, "LpNormalization", 1, 1, 1, lp_norm_shape, flops_per_input(3)});
  table.add({kOnnx, "MeanVarianceNormalization", 1, 1, 1, mean_variance_norm_shape, flops_per_input(5)});
  table.add({kOnnx, "LRN", 1, 1, 1, lrn_shape, lrn_cost});
}

}  // namespace onnxscope
