#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"

// GELU and SiLU, alone or with the bias before them and the gate after.
namespace onnxscope {
namespace {

constexpr int64_t kErfGeluSteps = 5;
constexpr int64_t kTanhGeluSteps = 8;
constexpr int64_t kSiluSteps = 5;

void biased_shape(OpContext& context) {
  same_shape(context);
  if (context.has_input(1)) require_elements(context, 1, context.shape_of_rank_at_least(0, 1).back());
  require_elements(context, 2, context.elements(0));
}

void gated_shape(OpContext& context) {
  Dims shape = context.shape(0);
  const Dims& values = context.shape(1, std::ssize(shape));
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = agree(shape[i], values[i], "the sizes of gate and value");
  context.set_shape(0, std::move(shape));
}

// The gate and the value are the halves of the last axis.
void halved_shape(OpContext& context) {
  Dims shape = context.shape_of_rank_at_least(0, 1);
  require_elements(context, 1, shape.back());
  shape.back() = divide_evenly(shape.back(), 2, "halves");
  context.set_shape(0, std::move(shape));
}

void contrib_swiglu_shape(OpContext& context) { (context.has_input(1) ? gated_shape : halved_shape)(context); }

// A second input is added or multiplied.
Cost gelu_cost(const OpContext& context) {
  const bool by_tanh =
      context.node().op_type == "FastGelu" || context.attributes().choice("approximate", {"none", "tanh"}) == 1;
  const int64_t steps = (by_tanh ? kTanhGeluSteps : kErfGeluSteps) + count_inputs(context, {1});
  return {.other_flops = context.elements(0) * steps};
}

}  // namespace

void add_gated_activation_operators(OperatorTable& table) {
  table.add({kOnnx, "Gelu", 20, 1, 1, same_shape, gelu_cost});
  table.add({kOnnx, "GeGLU", 29, 2, 1, gated_shape, gelu_cost});
  table.add({kOnnx, "SwiGLU", 28, 2, 1, gated_shape, flops_per_output(kSiluSteps + 1)});
  table.add({kMicrosoft, "Gelu", 1, 1, 1, same_shape, gelu_cost});
  table.add({kMicrosoft, "FastGelu", 1, {1, 2}, 1, biased_shape, gelu_cost});
  table.add({kMicrosoft, "BiasGelu", 1, 2, 1, biased_shape, gelu_cost});
  table.add({kMicrosoft, "QuickGelu", 1, 1, 1, same_shape, flops_per_output(kSiluSteps)});
  table.add({kMicrosoft, "BiasSplitGelu", 1, 2, 1, halved_shape, flops_per_output(kErfGeluSteps + 3)});
  table.add({kMicrosoft, "SwiGLU", 1, {1, 2}, 1, contrib_swiglu_shape, flops_per_output(kSiluSteps + 1)});
  table.add({kMicrosoft, "BiasAdd", 1, 3, 1, biased_shape, flops_per_output(2)});
}

}  // namespace onnxscope
