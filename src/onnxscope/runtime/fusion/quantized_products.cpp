#include <algorithm>
#include <utility>

#include "onnxscope/kernels/quantized/fused.h"
#include "onnxscope/runtime/fusion/epilogue_chain.h"
#include "onnxscope/runtime/fusion/fusion.h"
#include "onnxscope/runtime/fusion/patterns.h"
#include "onnxscope/runtime/fusion/quantized_values.h"

namespace onnxscope {
namespace {

// The float operator does not wrap around, so neither may the sums that stand in for it.
constexpr int64_t kDeepestExactSum = INT32_MAX / (255 * 255);

// Gathers a product of bytes, and as much of what follows it as its kernel can do to the sums.
class QuantizedGroup {
 public:
  static constexpr int kExtraInput = 3;  // the residual or the addend. The plain shape rules look for a bias at 2

  QuantizedGroup(const Rewriter& rewriter, Step& step, const QuantizedOperand& x, QuantizedWeights weights)
      : rewriter_(rewriter),
        step_(step),
        last_(&step),
        inputs_{x.bytes, weights.bytes},
        product_{x.scale, std::move(weights.zero_points), {.real = {.scale = std::move(weights.scales)}}} {
    const float factor = x.scale.scale * Attributes(*step.node).real("alpha", 1);
    for (float& scale : real().scale) scale *= factor;
  }

  // False where the kernel could not take it.
  bool take_bias() {
    const bool integer = is_qlinear(*step_.node);
    const size_t input = integer ? 8 : 2, channels = real().scale.size();
    if (!step_.node->has_input(input)) return true;
    const Tensor* bias = rewriter_.constant(input_of(step_, input));
    if (bias == nullptr || bias->type() != (integer ? DataType::kInt32 : DataType::kFloat32) || bias->rank() == 0 ||
        bias->rank() > 2 || bias->size() != channels || bias->dim(-1) != channels)
      return false;
    const float beta = Attributes(*step_.node).real("beta", 1);
    for (const double value : bias->to_doubles()) {
      integer ? product_.requantization.bias.push_back(static_cast<int32_t>(value))
              : real().shift.push_back(beta == 0 ? 0 : beta * static_cast<float>(value));
    }
    return true;
  }

  bool take_ending() {
    if (is_qlinear(*step_.node)) return take_rounding();
    std::optional<EpilogueChain> chain = chain_after_product(rewriter_, step_);
    if (!chain) return false;
    const bool may_regroup = has_no_large_bias(rewriter_, step_);
    if (may_regroup) chain->take_affine_steps();
    take_terms(*chain);
    if (take_rounding()) return true;
    if (may_regroup) chain->take_residual();
    chain->take_activation();
    if (chain->last() != nullptr) last_ = chain->last();
    if (chain->residual() != kAbsent) real().residual = add_extra_input(chain->residual());
    real().activation = chain->activation();
    return true;
  }

  void replace_in(Rewriter& rewriter) && {
    const bool convolves = plain_op_type(*step_.node) == "Conv";
    const std::optional<int> extra = inputs_.size() > kExtraInput ? std::optional(kExtraInput) : std::nullopt;
    const ShapeRule shape = adding_input(extra, quantized_shape(step_, product_.requantization.type()));
    const auto make = [convolves, product = std::move(product_)](KernelSetup& setup) {
      return (convolves ? make_quantized_conv : make_quantized_matmul)(setup, product);
    };
    const std::string_view op_type = convolves ? "QLinearConv" : step_.node->is("Gemm") ? "QGemm" : "QLinearMatMul";
    rewriter.replace(*last_, quantized_node(step_, op_type, std::move(inputs_), *last_),
                     {{.shape = shape, .make = make, .pixel_inputs = convolves ? inputs_at(0, kExtraInput) : 0}});
  }

 private:
  Fused& real() { return product_.requantization.real; }

  int add_extra_input(ValueId value) {
    inputs_.resize(kExtraInput, kAbsent);
    inputs_.push_back(value);
    return kExtraInput;
  }

  void take_terms(const EpilogueChain& chain) {
    if (chain.last() == nullptr) return;
    last_ = chain.last();
    const std::vector<float> scale = chain.scale(), shift = chain.shift();
    real().shift.resize(scale.size());
    for (size_t c = 0; c < scale.size(); ++c) {
      real().scale[c] *= scale[c];
      real().shift[c] = real().shift[c] * scale[c] + shift[c];
    }
  }

  bool take_rounding() {
    const std::optional<QuantizedResult> result = quantized_result(rewriter_, *last_);
    if (!result) return false;
    last_ = result->last;
    product_.requantization.result = result->scale;
    real().activation = result->clamp;
    take_addend(result->scale);
    return true;
  }

  void take_addend(ByteScale own_scale) {
    const ValueId own = output_of(*last_);
    Step* sum = rewriter_.sole_reader(own);
    if (sum != nullptr && sum->node->is("DequantizeLinear")) sum = rewriter_.sole_reader(output_of(*sum));
    if (sum == nullptr || plain_op_type(*sum->node) != "Add") return;
    std::optional<QuantizedOperand> first = quantized_operand(rewriter_, *sum, 0);
    std::optional<QuantizedOperand> other = quantized_operand(rewriter_, *sum, 1);
    const std::optional<QuantizedResult> result = quantized_result(rewriter_, *sum);
    if (!first || !other || !result) return;
    if (first->bytes != own) std::swap(first, other);
    if (first->scale != own_scale || !rewriter_.rank(own) ||
        rewriter_.fact(other->bytes).shape != rewriter_.fact(own).shape)
      return;
    product_.requantization.addend = {add_extra_input(other->bytes), other->scale, result->clamp, result->scale};
    last_ = result->last;
  }

  const Rewriter& rewriter_;
  Step& step_;
  Step* last_;
  std::vector<ValueId> inputs_;
  QuantizedProduct product_;
};

}  // namespace

void fuse_quantized_product(Rewriter& rewriter, Step& step) {
  const bool convolves = plain_op_type(*step.node) == "Conv";
  if (!convolves && !step.node->is("Gemm") && !step.node->is("MatMul")) return;
  const int64_t channel_axis = convolves || Attributes(*step.node).flag("transB") ? 0 : 1;
  const std::optional<QuantizedOperand> x = quantized_operand(rewriter, step, 0);
  std::optional<QuantizedWeights> weights = x ? quantized_weights(rewriter, step, channel_axis) : std::nullopt;
  if (!weights) return;
  const Tensor& bytes = *rewriter.constant(weights->bytes);
  if (convolves ? rewriter.rank(x->bytes) != bytes.rank() : bytes.rank() != 2) return;
  if (bytes.size() / bytes.dim(channel_axis) > kDeepestExactSum) return;
  if (convolves && bytes.dim(1) == 1 && bytes.dim(0) < kFewestByteChannels) return;
  QuantizedGroup group(rewriter, step, *x, std::move(*weights));
  if (group.take_bias() && group.take_ending()) std::move(group).replace_in(rewriter);
}

void fold_dequantized_weights(Rewriter& rewriter, Step& step) {
  if (dequantizes_weights(rewriter.graph(), *step.node)) rewriter.fold(step);
}

bool dequantizes_weights(const Graph& graph, const Node& node) {
  if (!node.is("DequantizeLinear") || !node.has_output(0)) return false;
  return std::ranges::all_of(graph.consumers(node.outputs[0]), [&](NodeId id) {
    const Node& reader = graph.node(id);
    const bool multiplies = reader.is("Conv") || reader.is("Gemm") || reader.is("MatMul");
    if (!multiplies || !reader.has_input(0) || input_of(reader, 1) != node.outputs[0]) return false;
    const NodeId source = graph.value(reader.inputs[0]).producer;
    return source != kAbsent && graph.node(source).is("DequantizeLinear");
  });
}

}  // namespace onnxscope
