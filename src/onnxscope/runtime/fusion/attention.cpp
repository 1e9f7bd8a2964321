#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "onnxscope/kernels/attention/attention_core.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/softmax.h"
#include "onnxscope/runtime/fusion/patterns.h"

// Softmax(Where(keep, Q K' * scale, fill) + biases) V, with the Transposes around it turned into strides.
namespace onnxscope {
namespace {

// Which of a tensor's axes are the batch, the heads, the positions and the elements of a head.
using HeadAxes = std::array<int64_t, 4>;

constexpr HeadAxes kHeadsFirst = {0, 1, 2, 3}, kHeadsTransposed = {0, 1, 3, 2}, kPositionsFirst = {0, 2, 1, 3};
constexpr int kLongestWalk = 8;

// The fused node's inputs.
enum AttentionInput { kQuery, kKey, kValue, kKeep, kBias, kSecondBias, kAttentionInputs };

struct AttentionLayout {
  std::array<HeadAxes, 3> operands;
  bool output_heads_first = true;
  double scale = 1;
  float fill = 0;
};

void fused_attention_shape(const AttentionLayout& layout, OpContext& context) {
  const auto size = [&](int input, int role) { return context.shape(input, 4)[layout.operands[input][role]]; };
  const auto leading = [&](int input) { return Dims{size(input, 0), size(input, 1)}; };
  agree(size(kQuery, 3), size(kKey, 3), "the sizes of a query and a key");
  Dims scores = broadcast(broadcast(leading(kQuery), leading(kKey)), leading(kValue));
  scores.insert(scores.end(), {size(kQuery, 2), size(kKey, 2)});
  for (const int mask : {kKeep, kBias, kSecondBias}) {
    if (context.has_input(mask)) scores = broadcast(scores, context.shape(mask));
  }
  agree(scores[3], size(kValue, 2), "the numbers of scores and of values");
  if (!layout.output_heads_first) std::swap(scores[1], scores[2]);
  context.set_shape(0, {scores[0], scores[1], scores[2], size(kValue, 3)});
}

// A stride of zero repeats an axis of one.
Heads view_heads(const Tensor& tensor, const HeadAxes& axes) {
  const ScoreOperand dense(tensor);
  const auto size = [&](int role) { return tensor.dim(axes[role]); };
  const auto stride = [&](int role) { return dense.strides[axes[role]]; };
  return {tensor.data<float>(), size(0), size(1), size(2), size(3), stride(0), stride(1), stride(2)};
}

void run_fused_attention(const AttentionLayout& layout, KernelCall& call) {
  Tensor& y = call.output(0);
  if (y.size() == 0) return;
  Attention attention{.query = view_heads(call.input(kQuery), layout.operands[kQuery]),
                      .key = view_heads(call.input(kKey), layout.operands[kKey]),
                      .value = view_heads(call.input(kValue), layout.operands[kValue]),
                      .scale = static_cast<float>(layout.scale),
                      .keep = ScoreOperand(call.optional_input(kKeep)),
                      .fill = layout.fill,
                      .bias = ScoreOperand(call.optional_input(kBias)),
                      .second_bias = ScoreOperand(call.optional_input(kSecondBias)),
                      .output = y.mutable_data<float>(),
                      .output_heads_first = layout.output_heads_first};
  for (Heads* heads : {&attention.query, &attention.key, &attention.value}) {
    heads->batch = y.dim(0);
    heads->heads = y.dim(layout.output_heads_first ? 1 : 2);
  }
  attention.query.positions = y.dim(layout.output_heads_first ? 2 : 1);
  attention.key.positions = attention.value.positions;  // a mask may repeat a single key's score
  attend(attention);
}

class AttentionMatch {
 public:
  explicit AttentionMatch(const Rewriter& rewriter) : rewriter_(rewriter) {}

  AttentionLayout layout;
  std::vector<ValueId> inputs = std::vector<ValueId>(kAttentionInputs, kAbsent);
  const Step* softmax = nullptr;

  bool match(const Step& mixing) {
    softmax = private_producer(behind_copies(input_of(mixing, 0)));
    if (softmax == nullptr || !softmax->node->is("Softmax")) return false;
    const int64_t axis = SoftmaxAttributes(Attributes(*softmax->node), softmax->node->opset).axis;
    const Step* product = axis == -1 || axis == 3 ? match_scores(input_of(*softmax, 0)) : nullptr;
    return product != nullptr && match_operand(kQuery, input_of(*product, 0), kHeadsFirst) &&
           match_operand(kKey, input_of(*product, 1), kHeadsTransposed) &&
           match_operand(kValue, input_of(mixing, 1), kHeadsFirst);
  }

 private:
  const Step* private_producer(ValueId value) const {
    return value != kAbsent && rewriter_.sole_reader(value) != nullptr ? rewriter_.producer(value) : nullptr;
  }

  ValueId behind_copies(ValueId value) const {
    for (int walked = 0; walked < kLongestWalk; ++walked) {
      const Step* step = private_producer(value);
      if (step == nullptr || !(step->node->is("Identity") || step->node->is("Cast")) ||
          !rewriter_.is_float(input_of(*step, 0)))
        break;
      value = input_of(*step, 0);
    }
    return value;
  }

  // Where `step` multiplies or divides by a number, takes that into `scale` and gives what it applies to.
  ValueId behind_scaling(const Step* step, double& scale) const {
    if (step == nullptr || !(step->node->is("Mul") || step->node->is("Div"))) return kAbsent;
    for (const size_t side : {1, 0}) {
      const ValueId scaled = input_of(*step, 1 - side);
      const std::optional<double> number = rewriter_.factor(input_of(*step, side), scaled);
      if (!number || (step->node->is("Div") && side == 0)) continue;
      scale *= step->node->is("Div") ? 1 / *number : *number;
      return scaled;
    }
    return kAbsent;
  }

  bool is_mask(ValueId value, DataType type) const {
    return value != kAbsent && rewriter_.fact(value).type == type && rewriter_.rank(value).value_or(5) <= 4;
  }

  // Gives the product of queries and keys. Either side of an Add may lead to it.
  const Step* match_scores(ValueId value, int bias = kSecondBias) {
    const Step* step = private_producer(behind_copies(value));
    if (step != nullptr && step->node->is("Add") && bias >= kBias) {
      for (const size_t side : {0, 1}) {
        if (!is_mask(input_of(*step, 1 - side), DataType::kFloat32)) continue;
        const Step* product = match_scores(input_of(*step, side), bias - 1);
        if (product == nullptr) continue;
        inputs[bias] = input_of(*step, 1 - side);
        return product;
      }
      return nullptr;
    }
    const Step* choice = step != nullptr && step->node->is("Where") ? step : nullptr;
    const std::optional<double> fill =
        choice != nullptr ? rewriter_.scalar(input_of(*choice, 2), input_of(*choice, 1)) : std::nullopt;
    if (fill && is_mask(input_of(*choice, 0), DataType::kBool))
      step = private_producer(behind_copies(input_of(*choice, 1)));
    double scale = 1;
    for (int walked = 0; walked < kLongestWalk && step != nullptr && !step->node->is("MatMul"); ++walked) {
      step = private_producer(behind_scaling(step, scale));
    }
    if (step == nullptr || !step->node->is("MatMul")) return nullptr;
    layout.scale = scale;
    layout.fill = static_cast<float>(fill.value_or(0));
    if (choice != nullptr) inputs[kKeep] = input_of(*choice, 0);
    return step;
  }

  // Goes back as far as it can, to a tensor in which a head's elements lie side by side.
  bool match_operand(AttentionInput input, ValueId value, HeadAxes axes) {
    double scale = layout.scale;
    for (int walked = 0; walked < kLongestWalk && rewriter_.is_float(value) && rewriter_.rank(value) == 4; ++walked) {
      if (axes[3] == 3) {
        inputs[input] = value;
        layout.operands[input] = axes;
        layout.scale = scale;
      }
      const Step* step = private_producer(value);
      if (step != nullptr && step->node->is("Transpose") && Attributes(*step->node).integers("perm").size() == 4) {
        for (int64_t& axis : axes) axis = normalize_axis(Attributes(*step->node).integers("perm")[axis], 4);
        value = input_of(*step, 0);
      } else {
        value = input == kValue ? kAbsent : behind_scaling(step, scale);
      }
    }
    return inputs[input] != kAbsent;
  }

  const Rewriter& rewriter_;
};

}  // namespace

void fuse_attention(Rewriter& rewriter, Step& step) {
  if (!step.node->is("MatMul") || !rewriter.is_float(output_of(step))) return;
  AttentionMatch found(rewriter);
  if (!found.match(step)) return;
  Step* merging = rewriter.sole_reader(output_of(step));
  AttentionLayout& layout = found.layout;
  layout.output_heads_first = merging == nullptr || !merging->node->is("Transpose") ||
                              !std::ranges::equal(Attributes(*merging->node).integers("perm"), kPositionsFirst);
  Step& last = layout.output_heads_first ? step : *merging;
  const auto shape = [layout](OpContext& context) { fused_attention_shape(layout, context); };
  const auto make = [layout](KernelSetup&) -> Kernel {
    return [layout](KernelCall& call) { run_fused_attention(layout, call); };
  };
  rewriter.replace(last, Rewriter::node_like(*found.softmax, "Attention", found.inputs, last), {{shape, make}});
}

}  // namespace onnxscope
