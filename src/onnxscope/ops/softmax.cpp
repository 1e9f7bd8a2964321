#include "onnxscope/ops/softmax.h"

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

void softmax_shape(OpContext& context) {
  same_shape(context);
  normalize_axis(SoftmaxAttributes(context.attributes(), context.opset()).axis, std::ssize(context.shape(0)));
}

void bias_softmax_shape(OpContext& context) {
  same_shape(context);
  normalize_axis(context.attributes().integer("axis", 1), std::ssize(context.shape(0)));
}

}  // namespace

void add_softmax_operators(OperatorTable& table) {
  table.add({kOnnx, "Softmax", 1, 1, 1, softmax_shape, flops_per_input(kSoftmaxSteps)});
  table.add({kOnnx, "LogSoftmax", 1, 1, 1, softmax_shape, flops_per_input(kSoftmaxSteps)});
  table.add({kOnnx, "Hardmax", 1, 1, 1, softmax_shape, flops_per_input(1)});
  table.add({kMicrosoft, "BiasSoftmax", 1, 2, 1, bias_softmax_shape, flops_per_input(kSoftmaxSteps + 1)});
}

}  // namespace onnxscope
