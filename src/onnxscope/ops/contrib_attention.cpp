#include "onnxscope/ops/contrib_attention.h"

#include <algorithm>

#include "onnxscope/ops/attention.h"
#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rotary.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

int64_t head_count(const OpContext& context) { return positive_attribute(context.attributes(), "num_heads"); }

int64_t masking_steps(const OpContext& context, std::initializer_list<int> masks) {
  return count_inputs(context, masks) + (context.attributes().flag("unidirectional") ? 1 : 0);
}

// A mask of rank 1 holds lengths, and one of rank 4 is cut to size.
void check_key_mask(const OpContext& context, int index, const AttentionSizes& sizes) {
  if (!context.has_input(index) || !context.has_shape(index)) return;
  const size_t rank = context.shape_of_rank_at_least(index, 1).size();
  if (rank == 2) require_broadcast_to(context, index, {sizes.query.batch, sizes.key.positions});
  if (rank == 3) require_shape(context, index, {sizes.query.batch, sizes.query.positions, sizes.key.positions});
}

// With a shared buffer, the present is as long as the past, and an input says how much of it is filled.
Dim filled_keys(const OpContext& context, int past_length, const Dim& new_keys, const Dim& capacity) {
  const Dim filled = context.scalar(past_length);
  return filled.is_unknown() ? capacity : filled + new_keys;
}

AttentionSizes projected_sizes(const OpContext& context, const Dim& batch, const Dim& positions) {
  const int64_t heads = head_count(context);
  const Dims& weights = context.shape(ProjectedAttentionInputs::kWeights, 2);
  agree(context.shape_of_rank_at_least(0, 2).back(), weights[0], "the input's width and the weights' rows");
  require_elements(context, ProjectedAttentionInputs::kBias, weights[1]);
  const std::array<Dim, 3> widths = projected_widths(context.attributes(), weights[1]);
  const auto part = [&](int i) { return HeadSizes{batch, heads, positions, divide_evenly(widths[i], heads, "heads")}; };
  return {part(0), part(1), part(2)};
}

AttentionSizes projected_sizes(const OpContext& context, const ProjectedAttentionInputs& inputs) {
  const Dims& x = context.shape(0, 3);
  AttentionSizes sizes = projected_sizes(context, x[0], x[1]);
  if (!context.has_input(inputs.past)) return sizes;
  const Dim& past = context.shape(inputs.past, 5)[3];
  require_shape(context, inputs.past, {2, x[0], sizes.key.heads, past, sizes.key.size});
  const bool shared = context.attributes().flag("past_present_share_buffer") && context.has_input(inputs.past + 2);
  sizes.set_key_count(shared ? filled_keys(context, inputs.past + 2, x[1], past) : past + x[1]);
  return sizes;
}

Cost with_projection(const OpContext& context, Cost cost) {
  const Dims& x = context.shape(0);
  const Dim projected =
      product(std::span(x).first(x.size() - 1)) * context.shape(ProjectedAttentionInputs::kWeights)[1];
  cost.macs += projected * x.back();
  cost.other_flops += projected * count_inputs(context, {ProjectedAttentionInputs::kBias});
  return cost;
}

void projected_attention_shape(OpContext& context, const ProjectedAttentionInputs& inputs) {
  if (!is_floating(context.type(0))) {
    for (const int i : {0, 1}) context.set_type(i, context.type(ProjectedAttentionInputs::kBias));
  }
  const AttentionSizes sizes = projected_sizes(context, inputs);
  const HeadSizes& key = sizes.key;
  context.set_shape(0, sizes.output().heads_merged());
  if (context.has_input(inputs.past) || context.has_output(1)) {
    agree(key.size, sizes.value.size, "the head sizes of cached keys and values");
  }
  const bool shared = context.attributes().flag("past_present_share_buffer");
  context.set_shape(1, shared ? context.shape(inputs.past) : Dims{2, key.batch, key.heads, key.positions, key.size});
  if (shared) return;
  check_key_mask(context, inputs.mask, sizes);
  require_broadcast_to(context, inputs.score_bias, sizes.scores());
}

Operator projected_attention(std::string_view name, Arity arity, ProjectedAttentionInputs inputs, uint32_t settings) {
  const auto shape = [inputs](OpContext& context) { projected_attention_shape(context, inputs); };
  const auto cost = [inputs](const OpContext& context) {
    const int64_t masks = masking_steps(context, {inputs.mask, inputs.score_bias});
    return with_projection(context, projected_sizes(context, inputs).cost(masks));
  };
  return {kMicrosoft, name, 1, arity, {1, 2}, shape, cost, settings};
}

// Of [batch, positions, heads, parts, size].
HeadSizes interleaved_part(const OpContext& context, int index, int64_t parts) {
  const Dims& shape = context.shape(index, 5);
  require_shape(context, index, {shape[0], shape[1], head_count(context), parts, shape[4]});
  return {shape[0], shape[2], shape[1], shape[4]};
}

AttentionSizes multi_head_sizes(const OpContext& context) {
  if (context.shape(0).size() == 5) {
    const HeadSizes part = interleaved_part(context, 0, 3);
    return {part, part, part};
  }
  context.shape(0, 3);
  HeadSizes query = HeadSizes::of_input(context, 0, "num_heads");
  if (!context.has_input(1)) {
    query.size = divide_evenly(query.size, 3, "parts");
    return {query, query, query};
  }
  if (!context.has_input(2)) {
    const HeadSizes part = interleaved_part(context, 1, 2);
    return {query, part, part};
  }
  return {query, HeadSizes::of_input(context, 1, "num_heads"), HeadSizes::of_input(context, 2, "num_heads")};
}

void multi_head_shape(OpContext& context, const MultiHeadInputs& inputs) {
  AttentionSizes sizes = multi_head_sizes(context);
  const Dim new_keys = sizes.key.positions;
  agree(sizes.query.heads, sizes.key.heads, "the heads of queries and keys");
  require_elements(context, inputs.bias, sizes.query.heads * (2 * sizes.query.size + sizes.value.size));
  sizes.add_past(context, inputs.past_key);
  if (context.has_input(inputs.past_key) && context.has_input(inputs.past_length)) {
    sizes.set_key_count(sizes.key.positions - new_keys);
    set_attention_outputs(context, sizes);
    sizes.set_key_count(context.scalar(inputs.past_length) + new_keys);
    context.set_shape(3, sizes.scores());
    return;
  }
  set_attention_outputs(context, sizes);
  check_key_mask(context, inputs.mask, sizes);
  require_broadcast_to(context, inputs.score_bias, sizes.scores());
}

Cost multi_head_cost(const OpContext& context, const MultiHeadInputs& inputs) {
  AttentionSizes sizes = multi_head_sizes(context);
  const Dim biased = context.has_input(inputs.bias) ? context.elements(inputs.bias) : 0;
  if (context.has_input(inputs.past_key) && context.has_input(inputs.past_length)) {
    const Dim& capacity = context.shape(inputs.past_key, 4)[2];
    sizes.set_key_count(filled_keys(context, inputs.past_length, sizes.key.positions, capacity));
  } else {
    sizes.add_past(context, inputs.past_key);
  }
  Cost cost = sizes.cost(masking_steps(context, {inputs.mask, inputs.score_bias}));
  cost.other_flops += sizes.query.batch * sizes.query.positions * biased;
  return cost;
}

Operator multi_head_attention(std::string_view name, Arity arity, MultiHeadInputs inputs, uint32_t settings) {
  const auto shape = [inputs](OpContext& context) { multi_head_shape(context, inputs); };
  const auto cost = [inputs](const OpContext& context) { return multi_head_cost(context, inputs); };
  return {kMicrosoft, name, 1, arity, {1, 4}, shape, cost, settings};
}

AttentionSizes group_query_sizes(const OpContext& context) {
  require_together(context, 1, 2);
  const Dims& x = context.shape(0, 3);
  if (context.has_input(1)) {
    for (const int i : {1, 2}) context.shape(i, 3);
    return {HeadSizes::of_input(context, 0, "num_heads"), HeadSizes::of_input(context, 1, "kv_num_heads"),
            HeadSizes::of_input(context, 2, "kv_num_heads")};
  }
  const Dim heads = head_count(context);
  const Dim kv_heads = positive_attribute(context.attributes(), "kv_num_heads");
  const Dim size = divide_evenly(x[2], heads + 2 * kv_heads, "heads");
  const HeadSizes shared{x[0], kv_heads, x[1], size};
  return {{x[0], heads, x[1], size}, shared, shared};
}

// A past that is longer than the sequence is a buffer, which the present shares.
void set_group_query_present(OpContext& context, const AttentionSizes& sizes, const Dim& total) {
  for (const int i : {0, 1}) {
    const HeadSizes& part = i == 0 ? sizes.key : sizes.value;
    Dims present{part.batch, part.heads, total, part.size};
    if (const int past = GroupQueryInputs::kPastKey + i; context.has_input(past)) {
      const Dims& cache = context.shape(past, 4);
      if (!is_floating(context.type(past))) present[3] = cache[3];
      require_shape(context, past, {present[0], present[1], context.shape(GroupQueryInputs::kPastKey)[2], present[3]});
      present[2] = context.attributes().flag("sliding_window_cache") ? cache[2] : max(total, cache[2]);
    }
    context.set_shape(1 + i, std::move(present));
  }
}

void set_cache_types(OpContext& context) {
  for (const int i : {0, 1}) {
    const int past = GroupQueryInputs::kPastKey + i;
    if (context.has_input(past)) context.set_type(1 + i, context.type(past));
  }
}

void group_query_shape(OpContext& context) {
  using Inputs = GroupQueryInputs;
  set_cache_types(context);
  require_together(context, Inputs::kPastKey, Inputs::kPastKey + 1);
  require_together(context, Inputs::kCos, Inputs::kSin);
  AttentionSizes sizes = group_query_sizes(context);
  const HeadSizes& query = sizes.query;
  context.set_shape(0, sizes.output().heads_merged());
  const Dim total = context.scalar(Inputs::kTotalLength);
  sizes.set_key_count(total.is_unknown() ? context.data_dependent("total_length") : total);
  set_group_query_present(context, sizes, sizes.key.positions);
  context.set_shape(3, sizes.scores());

  require_elements(context, Inputs::kLastPositions, query.batch);
  require_elements(context, Inputs::kQueryLengths, query.batch);
  require_elements(context, Inputs::kHeadSink, query.heads);
  if (context.has_input(Inputs::kScoreBias)) {
    require_broadcast_to(context, Inputs::kScoreBias,
                         {query.batch, query.heads, query.positions, context.shape(Inputs::kScoreBias, 4)[3]});
  }
  if (context.has_input(Inputs::kCos)) {
    const Dims& cos = context.shape(Inputs::kCos, 2);
    require_shape(context, Inputs::kSin, {cos[0], cos[1]});
    require(!surely_less(query.size, 2 * cos[1]), "{} angles are too many for heads of size {}", cos[1], query.size);
  }
}

// The length of the batch's longest sequence, or else the cache's.
Dim stated_keys(const OpContext& context, int total_length) {
  const Dim total = context.scalar(total_length);
  return total.is_unknown() ? context.output_shape(1)[2] : total;
}

Cost grouped_cost(const OpContext& context, const Dim& keys, int cos) {
  AttentionSizes sizes = group_query_sizes(context);
  const Dim tokens = sizes.query.batch * sizes.query.positions;
  const Dim rotated_heads = tokens * sizes.query.heads + sizes.key.batch * sizes.key.positions * sizes.key.heads;
  sizes.set_key_count(keys);
  Cost cost = sizes.cost(context.attributes().real("softcap", 0) > 0 ? 4 : 1);
  if (context.attributes().flag("do_rotary")) {
    cost.other_flops += rotated_heads * 2 * context.shape(cos, 2)[1] * kRotarySteps;
  }
  cost.bytes = bytes_with_lookups(context, {cos, cos + 1}, tokens);
  return cost;
}

// Unknown unless each sample's length is known.
Dim longest_sequence(const OpContext& context) {
  Dim longest = 0;
  for (const Dim& last : context.input(GroupQueryInputs::kLastPositions).values().value_or(Dims{Dim::unknown()}))
    longest = max(longest, last + 1);
  return longest;
}

Cost group_query_cost(const OpContext& context) {
  using Inputs = GroupQueryInputs;
  // With padded queries, the total length is only a bound.
  Dim keys = context.has_input(Inputs::kQueryLengths) ? longest_sequence(context) : Dim::unknown();
  if (keys.is_unknown()) keys = stated_keys(context, Inputs::kTotalLength);
  if (context.attributes().flag("sliding_window_cache") && context.has_input(Inputs::kPastKey)) {
    keys = min(keys, context.shape(Inputs::kPastKey, 4)[2]);
  }
  return grouped_cost(context, keys, Inputs::kCos);
}

void sparse_attention_shape(OpContext& context) {
  set_cache_types(context);
  context.set_shape(0, group_query_sizes(context).output().heads_merged());
  for (const int i : {0, 1}) context.set_shape(1 + i, context.shape(GroupQueryInputs::kPastKey + i, 4));
}

Cost sparse_attention_cost(const OpContext& context) { return grouped_cost(context, stated_keys(context, 7), 9); }

// The packed forms take [tokens, ...] without the padding. Their scores are counted with it, as a mask earns no
// discount.
AttentionSizes packed_attention_sizes(const OpContext& context) {
  const Dims& padded = context.shape(3, 2);
  return projected_sizes(context, padded[0], padded[1]);
}

AttentionSizes packed_multi_head_sizes(const OpContext& context) {
  const Dims& padded = context.shape(4, 2);
  const auto part = [&](int index) {
    const Dim size = context.has_input(1) ? divide_evenly(context.shape(index, 2)[1], head_count(context), "heads")
                                          : context.shape(0, 4)[3];
    return HeadSizes{padded[0], head_count(context), padded[1], size};
  };
  return {part(0), part(1), part(2)};
}

ShapeRule packed_shape(AttentionSizes (*sizes_of)(const OpContext&)) {
  return [sizes_of](OpContext& context) {
    context.set_shape(0, {context.shape_of_rank_at_least(0, 2)[0], sizes_of(context).output().heads_merged()[2]});
  };
}

Cost packed_attention_cost(const OpContext& context) {
  return with_projection(context, packed_attention_sizes(context).cost(count_inputs(context, {5})));
}

Cost packed_multi_head_cost(const OpContext& context) {
  return packed_multi_head_sizes(context).cost(count_inputs(context, {6}));
}

void remove_padding_shape(OpContext& context) {
  for (const int i : {1, 2, 3}) context.set_type(i, DataType::kInt32);
  const Dims& x = context.shape(0, 3);
  context.set_shape(0, {context.data_dependent("tokens", x[0] * x[1]), x[2]});
  context.set_shape(1, {x[0], x[1]});
  context.set_shape(2, {x[0] + 1});
  context.set_shape(3, {1});
}

void restore_padding_shape(OpContext& context) {
  const Dims& padded = context.shape(1, 2);
  context.set_shape(0, {padded[0], padded[1], context.shape(0, 2)[1]});
}

void relative_position_bias_shape(OpContext& context) {
  context.set_shape(0, {1, context.shape(0, 2)[1], context.scalar(1), context.scalar(2)});
}

}  // namespace

std::array<Dim, 3> projected_widths(const Attributes& attributes, const Dim& columns) {
  const std::vector<int64_t>& given = attributes.integers("qkv_hidden_sizes");
  if (given.empty()) {
    const Dim third = divide_evenly(columns, 3, "parts");
    return {third, third, third};
  }
  require(given.size() == 3 && std::ranges::min(given) > 0, "qkv_hidden_sizes must be three positive sizes");
  agree(Dim(given[0]) + given[1] + given[2], columns, "the sum of qkv_hidden_sizes and the weights' columns");
  return {given[0], given[1], given[2]};
}

void add_contrib_attention_operators(OperatorTable& table) {
  table.add(projected_attention("Attention", {2, 7}, kAttentionInputs, inputs_at(3, 6)));
  table.add(projected_attention("QAttention", {5, 9}, kQAttentionInputs, inputs_at(5)));
  table.add(projected_attention("DecoderMaskedSelfAttention", {7, 9}, kAttentionInputs, inputs_at(3, 6, 7, 8)));
  table.add(multi_head_attention("MultiHeadAttention", {1, 10}, kMultiHeadInputs, inputs_at(4, 8, 9)));
  table.add(multi_head_attention("DecoderMaskedMultiHeadAttention", {1, 11},
                                 {.bias = 10, .mask = 3, .score_bias = 4, .past_key = 5, .past_length = 7},
                                 inputs_at(3, 7, 8, 9)));
  table.add({kMicrosoft,
             "GroupQueryAttention",
             1,
             {7, 17},
             {1, 4},
             group_query_shape,
             group_query_cost,
             inputs_at(5, 6, 9, 16)});
  table.add({kMicrosoft,
             "SparseAttention",
             1,
             {9, 11},
             3,
             sparse_attention_shape,
             sparse_attention_cost,
             inputs_at(5, 6, 7, 8)});
  table.add({kMicrosoft,
             "PackedAttention",
             1,
             {5, 6},
             1,
             packed_shape(packed_attention_sizes),
             packed_attention_cost,
             inputs_at(3, 4)});
  table.add({kMicrosoft,
             "PackedMultiHeadAttention",
             1,
             {6, 7},
             1,
             packed_shape(packed_multi_head_sizes),
             packed_multi_head_cost,
             inputs_at(4, 5)});
  table.add({kMicrosoft, "RemovePadding", 1, 2, 4, remove_padding_shape, moves_selection, inputs_at(1)});
  table.add({kMicrosoft, "RestorePadding", 1, 2, 1, restore_padding_shape, moves_data, inputs_at(1)});
  table.add({kMicrosoft, "RelativePositionBias", 1, 3, 1, relative_position_bias_shape, moves_data, inputs_at(1, 2)});
}

}  // namespace onnxscope
