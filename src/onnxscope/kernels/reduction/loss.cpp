#include "onnxscope/ops/loss.h"

#include <optional>

#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/reduction/softmax.h"
#include "onnxscope/kernels/strided.h"

namespace onnxscope {
namespace {

struct LossKernel {
  void operator()(KernelCall& call) const {
    if (!takes_softmax) return weigh_labels(call, call.input(0));
    Tensor logarithms = call.has_output(1) ? call.output(1) : Tensor(DataType::kFloat64, call.input(0).shape());
    log_softmax_in_double(call.input(0), 1, 1, logarithms);
    weigh_labels(call, logarithms);
  }

  void weigh_labels(const KernelCall& call, const Tensor& logarithms) const {
    const AxisSplit split(logarithms.shape(), 1);
    const Tensor& labels = call.input(1);
    auto* y = call.output(0).mutable_data<double>();
    double losses = 0, weights = 0;
    for (int64_t i = 0; i < labels.size(); ++i) {
      double loss = 0;
      if (const int64_t label = labels.int_at(i); label != ignored) {
        require(label >= 0 && label < split.extent, "the label {} is not one of {} classes", label, split.extent);
        const double weight = call.has_input(2) ? call.input(2).data<double>()[label] : 1;
        loss = -weight *
               logarithms.data<double>()[(i / split.inner * split.extent + label) * split.inner + i % split.inner];
        weights += weight;
      }
      losses += loss;
      if (reduction == LossReduction::kNone) y[i] = loss;
    }
    if (reduction != LossReduction::kNone) *y = reduction == LossReduction::kMean ? losses / weights : losses;
  }

  bool takes_softmax;
  LossReduction reduction;
  std::optional<int64_t> ignored;
};

Kernel make_loss(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  setup.require_type(1, {DataType::kInt64, DataType::kInt32});
  return LossKernel{setup.node().is("SoftmaxCrossEntropyLoss"), loss_reduction(attributes),
                    attributes.has("ignore_index") ? std::optional(attributes.integer("ignore_index")) : std::nullopt};
}

}  // namespace

void add_loss_kernels(KernelTable& table) {
  for (const std::string_view name : {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}) {
    table.add(computed_in_float64({kOnnx, name, make_loss}, inputs_at(1)));
  }
}

}  // namespace onnxscope
