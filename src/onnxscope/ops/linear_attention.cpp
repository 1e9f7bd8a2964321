#include "onnxscope/ops/linear_attention.h"

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"

// Attention that carries a state of fixed size from token to token, in place of a growing cache.
namespace onnxscope {
namespace {

// [batch, heads, key size, value size]
Dims linear_state_shape(const OpContext& context, const LinearAttentionAttributes& attributes) {
  const Dims& query = context.shape(0, 3);
  return {query[0], attributes.state_heads, divide_evenly(query[2], attributes.query_heads, "heads"),
          divide_evenly(context.shape(2, 3)[2], attributes.state_heads, "heads")};
}

void require_width(const OpContext& context, int index, const Dim& either, const Dim& other) {
  if (!context.has_input(index)) return;
  const Dim& width = context.shape(index, 3)[2];
  require(!surely_differ(width, either) || !surely_differ(width, other), "input {} must be {} or {} wide, but is {}",
          index, either, other, width);
}

// In com.microsoft, a state may keep its last few versions along a new first axis.
void set_state_shape(OpContext& context, Dims state) {
  if (const int64_t window = context.attributes().integer("state_window", 0); window > 0) {
    state.insert(state.begin(), window);
  }
  if (context.has_input(3)) {
    const Dims& past = context.shape(3, std::ssize(state));
    for (size_t i = 0; i < state.size(); ++i) state[i] = agree(state[i], past[i], "the sizes of the two states");
  }
  context.set_shape(1, std::move(state));
}

void linear_attention_shape(OpContext& context) {
  using Layer = LinearAttentionAttributes;
  const Layer layer(context.attributes());
  if (context.has_input(Layer::kStateInput)) {
    for (const int i : {1, 2}) context.set_type(i, context.type(Layer::kStateInput));
  }
  const Dims state = linear_state_shape(context, layer);
  const Dim& tokens = context.shape(0)[1];
  context.set_shape(0, {state[0], tokens, layer.output_heads() * state[3]});
  context.set_shape(2, {state[0], tokens, state[1], state[2], state[3]});
  set_state_shape(context, state);

  for (const int i : {1, 2, 4, 5}) require_shape(context, i, {state[0], tokens, Dim::unknown()});
  divide_evenly(layer.output_heads(), std::min(layer.query_heads, layer.state_heads), "groups of heads");
  divide_evenly(state[1], divide_evenly(context.shape(1, 3)[2], state[2], "elements for each head"), "groups of heads");
  require(!layer.decays || context.has_input(Layer::kDecayInput), "its update rule needs the input 'decay'");
  require(!layer.corrects || context.has_input(Layer::kRateInput), "its update rule needs the input 'beta'");
  require_width(context, Layer::kDecayInput, state[1], state[1] * state[2]);
  require_width(context, Layer::kRateInput, state[1], 1);
}

// For each token: the outer product that updates a state, what the delta rule recalls from it, and each head's output.
Cost linear_attention_cost(const OpContext& context) {
  const LinearAttentionAttributes layer(context.attributes());
  const Dims state = linear_state_shape(context, layer);
  const Dim rows = state[0] * context.shape(0)[1] * state[3];
  const Dim products = Dim(layer.state_heads) * (layer.corrects ? 2 : 1) + layer.output_heads();
  Dim others = rows * (Dim(layer.state_heads) * (layer.corrects ? 2 : 0) + layer.output_heads());
  if (layer.decays) others += rows * state[2] * state[1] + context.elements(LinearAttentionAttributes::kDecayInput);
  return {.macs = rows * state[2] * products, .other_flops = others};
}

Cost linear_attention_gate_cost(const OpContext& context) {
  return {.other_flops = context.elements(0) * (5 + 4 * count_inputs(context, {3}))};
}

}  // namespace

LinearAttentionAttributes::LinearAttentionAttributes(const Attributes& attributes)
    : query_heads(positive_attribute(attributes, "q_num_heads")),
      state_heads(positive_attribute(attributes, "kv_num_heads")) {
  if (attributes.integer("v_num_heads", 0) != 0) state_heads = positive_attribute(attributes, "v_num_heads");
  const int rule = attributes.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  decays = rule < 2;
  corrects = rule % 2 == 0;
  attributes.ignore({"chunk_size"});
}

void add_linear_attention_operators(OperatorTable& table) {
  for (const auto& [domain, opset] : {std::pair{kOnnx, 27}, {kMicrosoft, 1}}) {
    table.add({domain, "LinearAttention", opset, {3, 6}, {2, 3}, linear_attention_shape, linear_attention_cost});
  }
  table.add({kMicrosoft, "LinearAttentionGate", 1, {3, 4}, {1, 2}, same_shape, linear_attention_gate_cost});
}

}  // namespace onnxscope
