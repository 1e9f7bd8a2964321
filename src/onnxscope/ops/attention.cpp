#include "onnxscope/ops/attention.h"

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/softmax.h"

namespace onnxscope {
namespace {

AttentionSizes standard_attention_sizes(const OpContext& context) {
  AttentionSizes sizes(HeadSizes::of_input(context, 0, "q_num_heads"), HeadSizes::of_input(context, 1, "kv_num_heads"),
                       HeadSizes::of_input(context, 2, "kv_num_heads"));
  sizes.add_past(context, 4);
  return sizes;
}

// The mask may stop short of the last keys, which are then hidden.
void check_attention_mask(const OpContext& context, Dims scores) {
  if (!context.has_input(3) || !context.has_shape(3) || context.shape(3).empty()) return;
  const Dim& length = context.shape(3).back();
  if (!surely_less(scores.back(), length)) scores.back() = length;
  require_broadcastable(context.shape(3), scores);
}

void standard_attention_shape(OpContext& context) {
  context.set_type(2, context.type(2));
  const AttentionSizes sizes = standard_attention_sizes(context);
  set_attention_outputs(context, sizes);
  if (context.shape(0).size() == 4) context.set_shape(0, sizes.output().heads_first());
  check_attention_mask(context, sizes.scores());
  require_elements(context, 6, sizes.query.batch);
}

Cost standard_attention_cost(const OpContext& context) {
  const Attributes& attributes = context.attributes();
  const int64_t capping = attributes.real("softcap", 0) > 0 ? 3 : 0;
  const int64_t causal = attributes.flag("is_causal") ? 1 : 0;
  return standard_attention_sizes(context).cost(count_inputs(context, {3, 6}) + causal + capping);
}

void flex_attention_shape(OpContext& context) {
  const AttentionSizes sizes = standard_attention_sizes(context);
  context.set_shape(0, sizes.output().heads_first());
  const DataType widest = context.type(0) == DataType::kFloat64 ? DataType::kFloat64 : DataType::kFloat32;
  const Fact scores = Fact::tensor(context.attributes().type("softmax_precision", widest), sizes.scores());
  for (const std::string_view name : {"score_mod", "prob_mod"}) {
    const ScopeId modifier = context.node().subgraph(name);
    if (modifier == kAbsent) continue;
    context.surroundings().infer(modifier, {scores});
    context.surroundings().set_executions(modifier, 1);
  }
}

}  // namespace

HeadSizes HeadSizes::of_input(const OpContext& context, int index, std::string_view heads_attribute) {
  if (const Dims& shape = context.shape(index); shape.size() == 4) return {shape[0], shape[1], shape[2], shape[3]};
  const Dims& shape = context.shape(index, 3);
  const int64_t heads = positive_attribute(context.attributes(), heads_attribute);
  return {shape[0], heads, shape[1], divide_evenly(shape[2], heads, "heads")};
}

AttentionSizes::AttentionSizes(HeadSizes queries, HeadSizes keys, HeadSizes values)
    : query(std::move(queries)), key(std::move(keys)), value(std::move(values)) {
  query.batch = agree(query.batch, key.batch, "the batches of queries and keys");
  query.batch = key.batch = value.batch = agree(query.batch, value.batch, "the batches of queries and values");
  query.size = key.size = agree(query.size, key.size, "the head sizes of queries and keys");
  key.heads = value.heads = agree(key.heads, value.heads, "the heads of keys and values");
  set_key_count(agree(key.positions, value.positions, "the numbers of keys and values"));
  divide_evenly(query.heads, key.heads, "groups of heads");
}

void AttentionSizes::add_past(const OpContext& context, int index) {
  require_together(context, index, index + 1);
  if (!context.has_input(index)) return;
  const Dim& past = context.shape(index, 4)[2];
  require_shape(context, index, {key.batch, key.heads, past, key.size});
  require_shape(context, index + 1, {value.batch, value.heads, past, value.size});
  set_key_count(past + key.positions);
}

Cost AttentionSizes::cost(int64_t masks) const {
  const Dim count = product(scores());
  return {.macs = count * (query.size + value.size), .other_flops = count * (1 + kSoftmaxSteps + masks)};
}

void set_attention_outputs(OpContext& context, const AttentionSizes& sizes) {
  context.set_shape(0, sizes.output().heads_merged());
  context.set_shape(1, sizes.key.heads_first());
  context.set_shape(2, sizes.value.heads_first());
  context.set_shape(3, sizes.scores());
}

void add_attention_operators(OperatorTable& table) {
  table.add({kOnnx, "Attention", 23, {3, 7}, {1, 4}, standard_attention_shape, standard_attention_cost, inputs_at(6)});
  table.add({kOnnxPreview, "FlexAttention", 1, 3, 1, flex_attention_shape, standard_attention_cost});
}

}  // namespace onnxscope
