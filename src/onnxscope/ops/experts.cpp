#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/softmax.h"

// Mixtures of experts. Only the experts that a token is routed to cost anything.
namespace onnxscope {
namespace {

struct ExpertLayer {
  int weights, bias;
  std::string_view bits_attribute;
};

Dim logical_weights(const OpContext& context, const ExpertLayer& layer) {
  if (context.type(layer.weights) != DataType::kUint8) return context.elements(layer.weights);
  const int64_t common = context.attributes().integer("expert_weight_bits", 4);
  const int64_t bits = positive_attribute(context.attributes(), layer.bits_attribute, common);
  return floor_div(context.elements(layer.weights) * 8, bits);
}

Cost routed_cost(const OpContext& context, std::initializer_list<ExpertLayer> layers,
                 std::initializer_list<int> inputs_by_expert) {
  const Dims& x = context.shape_of_rank_at_least(0, 2);
  const Dim visits = product(std::span(x).first(x.size() - 1)) * positive_attribute(context.attributes(), "k", 1);
  Cost cost{.other_flops = context.elements(1) * kSoftmaxSteps + visits * x.back() * 2,
            .bytes = bytes_with_lookups(context, inputs_by_expert, visits)};
  for (const ExpertLayer& layer : layers) {
    if (!context.has_input(layer.weights)) continue;
    const Dim& experts = context.shape(layer.weights, 3)[0];
    const Dim weights = logical_weights(context, layer);
    const Dim each = divide_evenly(weights, experts, "experts");
    cost.macs += visits * each;
    if (context.has_input(layer.bias)) cost.other_flops += visits * floor_div(context.elements(layer.bias), experts);
    if (&layer != layers.begin() + 1) cost.other_flops += visits * floor_div(each, x.back());  // the activation
    if (weights != context.elements(layer.weights)) cost.packed_weights.push_back({layer.weights, weights});
  }
  return cost;
}

Cost moe_cost(const OpContext& context) {
  return routed_cost(context, {{2, 3, {}}, {4, 5, {}}, {6, 7, {}}}, {2, 3, 4, 5, 6, 7});
}

Cost quantized_moe_cost(const OpContext& context) {
  return routed_cost(
      context, {{2, 4, "fc1_expert_weight_bits"}, {5, 7, "fc2_expert_weight_bits"}, {8, 10, "fc3_expert_weight_bits"}},
      {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13});
}

}  // namespace

void add_expert_operators(OperatorTable& table) {
  table.add({kMicrosoft, "MoE", 1, {5, 8}, 1, same_shape, moe_cost});
  table.add({kMicrosoft, "QMoE", 1, {6, 21}, 1, same_shape, quantized_moe_cost});
}

}  // namespace onnxscope
