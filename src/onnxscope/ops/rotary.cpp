#include "onnxscope/ops/rotary.h"

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

void rotary_shape(OpContext& context) {
  same_shape(context);
  const RotaryAttributes attributes(context.attributes(), context.node());
  const Dims& x = context.shape(0);
  const Dim& positions = x.size() == 4 ? x[2] : context.shape(0, 3)[1];
  const bool looked_up = context.has_input(attributes.positions_input);
  const Dims& cos = context.shape(attributes.cos_input, looked_up ? 2 : 3);
  const Dims& sin = context.shape(attributes.cos_input + 1, std::ssize(cos));
  for (size_t i = 0; i < cos.size(); ++i) agree(cos[i], sin[i], "the sizes of the cosines and sines");

  const Dim head_size = attributes.head_size(x, cos.back());
  const Dim rotated = attributes.rotated(head_size);
  require(!surely_less(head_size, rotated), "{} elements cannot be rotated in heads of size {}", rotated, head_size);
  require(!surely_less(cos.back(), divide_evenly(rotated, 2, "halves")), "{} angles cannot rotate {} elements",
          cos.back(), rotated);
  if (looked_up) {
    require_broadcast_to(context, attributes.positions_input, {x[0], positions});
  } else {
    require_broadcastable(cos, Dims{x[0], positions, cos.back()});
  }
}

Cost rotary_cost(const OpContext& context) {
  const RotaryAttributes attributes(context.attributes(), context.node());
  const Dims& x = context.shape_of_rank_at_least(0, 3);
  const int cos = attributes.cos_input;
  const Dim head_size = attributes.head_size(x, context.shape_of_rank_at_least(cos, 2).back());
  Cost cost{.other_flops = floor_div(product(x), head_size) * attributes.rotated(head_size) * kRotarySteps};
  if (context.has_input(attributes.positions_input)) {
    cost.bytes = bytes_with_lookups(context, {cos, cos + 1}, x[0] * x[x.size() - 2]);
  }
  return cost;
}

void gemma_rotary_shape(OpContext& context) {
  for (const int i : {0, 1}) context.set_output(i, Fact::tensor(context.type(1 + (2 * i)), context.shape(1 + (2 * i))));
}

Cost gemma_rotary_cost(const OpContext& context) {
  return {.other_flops = 2 * context.elements(0) + (context.elements(1) + context.elements(3)) * kRotarySteps};
}

}  // namespace

RotaryAttributes::RotaryAttributes(const Attributes& attributes, const Node& node)
    : cos_input(node.domain == kMicrosoft ? 2 : 1),
      positions_input(node.domain == kMicrosoft ? 1 : 3),
      interleaved(attributes.flag("interleaved")),
      heads(attributes.integer("num_heads", 0)),
      rotated_size(attributes.integer("rotary_embedding_dim", 0)) {}

Dim RotaryAttributes::head_size(const Dims& x, const Dim& angles) const {
  if (x.size() == 4) return x[3];
  const Dim count = heads > 0 ? heads : divide_evenly(x[2], 2 * angles, "elements for each head");
  return divide_evenly(x[2], count, "heads");
}

void add_rotary_operators(OperatorTable& table) {
  table.add({kOnnx, "RotaryEmbedding", 23, {3, 4}, 1, rotary_shape, rotary_cost, inputs_at(3)});
  table.add({kMicrosoft, "RotaryEmbedding", 1, 4, 1, rotary_shape, rotary_cost, inputs_at(1)});
  table.add({kMicrosoft, "MRotaryEmbedding", 1, 4, 1, same_shape, rotary_cost, inputs_at(1)});
  table.add({kMicrosoft, "GemmaRotaryEmbedding", 1, 5, 2, gemma_rotary_shape, gemma_rotary_cost});
}

}  // namespace onnxscope
