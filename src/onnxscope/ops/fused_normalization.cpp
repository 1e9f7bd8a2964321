#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/normalization.h"
#include "onnxscope/ops/rules.h"

// The norms of com.microsoft that take in the sum or the embeddings before them, or the activation after.
namespace onnxscope {
namespace {

void skip_norm_shape(OpContext& context) {
  for (const int i : {1, 2}) context.set_type(i, DataType::kFloat32);
  const Dims& x = context.shape_of_rank_at_least(0, 1);
  Dims statistics = x;
  statistics.back() = 1;
  for (const int i : {0, 3}) context.set_shape(i, x);
  for (const int i : {1, 2}) context.set_shape(i, statistics);
  require_broadcast_to(context, 1, x);
  for (const int i : {2, 3, 4}) require_elements(context, i, x.back());
}

CostRule skip_norm_cost(int64_t norm_steps) {
  return [norm_steps](const OpContext& context) {
    return Cost{.other_flops = context.elements(0) * (norm_steps + count_inputs(context, {1, 3, 4}))};
  };
}

void embed_norm_shape(OpContext& context) {
  const DataType type = context.type(is_floating(context.type(2)) ? 2 : 8);
  for (const int i : {0, 2}) context.set_type(i, type);
  context.set_type(1, DataType::kInt32);
  const Dims& ids = context.shape(0, 2);
  const Dim& hidden = context.shape(2, 2)[1];
  for (const int i : {0, 2}) context.set_shape(i, {ids[0], ids[1], hidden});
  context.set_shape(1, {ids[0]});
  require_together(context, 1, 4);
  for (const int i : {1, 7}) require_shape(context, i, {ids[0], ids[1]});
  for (const int i : {3, 4}) require_shape(context, i, {Dim::unknown(), hidden});
  for (const int i : {5, 6}) require_elements(context, i, hidden);
  require_broadcast_to(context, 8, ids);
}

void quantized_embed_norm_shape(OpContext& context) {
  embed_norm_shape(context);
  for (int i = 8; i < context.input_count(); ++i) require_elements(context, i, 1);
  for (const int i : {10, 15}) require_together(context, 4, i);
}

Cost embed_norm_cost(const OpContext& context) {
  const int64_t tables = count_inputs(context, {2, 3, 4});
  const int64_t dequantizing = is_floating(context.type(2)) ? 0 : 2 * tables;
  return {.other_flops = context.output_elements(0) * (kLayerNormSteps + tables + dequantizing),
          .bytes = bytes_with_lookups(context, {2, 3, 4}, context.elements(0))};
}

void fused_group_norm_shape(OpContext& context) {
  same_shape(context);
  const Dims& x = context.shape(0, 4);
  const Dim& channels = x[context.attributes().flag("channels_last", true) ? 3 : 1];
  divide_evenly(channels, positive_attribute(context.attributes(), "groups"), "groups");
  for (const int i : {1, 2, 4}) require_elements(context, i, channels);
}

Cost fused_group_norm_cost(const OpContext& context) {
  const int64_t silu = context.attributes().flag("activation") ? 5 : 0;
  return {.other_flops = context.elements(0) * (kLayerNormSteps + count_inputs(context, {2, 3, 4}) + silu)};
}

}  // namespace

void add_fused_normalization_operators(OperatorTable& table) {
  table.add(
      {kMicrosoft, "SkipLayerNormalization", 1, {3, 5}, {1, 4}, skip_norm_shape, skip_norm_cost(kLayerNormSteps)});
  table.add({kMicrosoft,
             "SkipSimplifiedLayerNormalization",
             1,
             {3, 4},
             {1, 4},
             skip_norm_shape,
             skip_norm_cost(kRmsNormSteps)});
  table.add({kMicrosoft,
             "EmbedLayerNormalization",
             1,
             {7, 9},
             {1, 3},
             embed_norm_shape,
             embed_norm_cost,
             inputs_at(0, 1, 7, 8)});
  table.add({kMicrosoft, "QEmbedLayerNormalization", 1, 18, 2, quantized_embed_norm_shape, embed_norm_cost,
             inputs_at(0, 1, 7)});
  table.add({kMicrosoft, "GroupNorm", 1, 3, 1, fused_group_norm_shape, fused_group_norm_cost});
  table.add({kMicrosoft, "SkipGroupNorm", 1, {4, 5}, {1, 2}, fused_group_norm_shape, fused_group_norm_cost});
  table.add({kMicrosoft, "GatedRMSNorm", 1, 3, 1, same_shape, flops_per_input(kRmsNormSteps + 6)});
}

}  // namespace onnxscope
