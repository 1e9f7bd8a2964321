#include "onnxscope/ops/loss.h"

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/softmax.h"

namespace onnxscope {
namespace {

void loss_shape(OpContext& context) {
  const bool reduces = loss_reduction(context.attributes()) != LossReduction::kNone;
  if (reduces) context.set_shape(0, {});
  const Dims& scores = context.shape_of_rank_at_least(0, 2);
  context.set_shape(1, scores);
  Dims labels = context.shape(1, std::ssize(scores) - 1);
  for (size_t i = 0; i < labels.size(); ++i) {
    labels[i] = agree(labels[i], scores[i == 0 ? 0 : i + 1], "the sizes of labels and scores");
  }
  if (!reduces) context.set_shape(0, std::move(labels));
  require_elements(context, 2, scores[1]);
}

CostRule loss_cost(int64_t steps_per_score) {
  return [steps_per_score](const OpContext& context) {
    const int64_t summing = loss_reduction(context.attributes()) == LossReduction::kNone ? 0 : 1;
    const Dim per_label = context.elements(1) * (1 + count_inputs(context, {2}) + summing);
    return Cost{.other_flops = context.elements(0) * steps_per_score + per_label};
  };
}

}  // namespace

void add_loss_operators(OperatorTable& table) {
  table.add({kOnnx, "NegativeLogLikelihoodLoss", 12, {2, 3}, 1, loss_shape, loss_cost(0), inputs_at(1)});
  table.add({kOnnx, "SoftmaxCrossEntropyLoss", 12, {2, 3}, {1, 2}, loss_shape, loss_cost(kSoftmaxSteps), inputs_at(1)});
}

}  // namespace onnxscope
