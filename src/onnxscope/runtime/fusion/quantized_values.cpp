#include "onnxscope/runtime/fusion/quantized_values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "onnxscope/ops/quantization.h"
#include "onnxscope/runtime/fusion/patterns.h"

namespace onnxscope {
namespace {

// Each operand of a QLinear operator is followed by its scale and its zero point.
struct QLinearForm {
  std::string_view op_type, plain;
  size_t first_operand, result_scale;
};

constexpr std::array<QLinearForm, 5> kQLinearForms = {{{"QLinearConv", "Conv", 0, 6},
                                                       {"QLinearAdd", "Add", 0, 6},
                                                       {"QLinearAveragePool", "AveragePool", 0, 3},
                                                       {"QLinearGlobalAveragePool", "GlobalAveragePool", 0, 3},
                                                       {"QLinearConcat", "Concat", 2, 0}}};

const QLinearForm* qlinear_form(const Node& node) {
  const auto* form = std::ranges::find(kQLinearForms, node.op_type, &QLinearForm::op_type);
  return form != kQLinearForms.end() ? form : nullptr;
}

bool holds_bytes(const Rewriter& rewriter, ValueId value) {
  return value != kAbsent && is_byte(rewriter.fact(value).type);
}

// Integer kernels multiply and divide scales by each other, which must not overflow.
bool is_usual_scale(double scale) { return scale > 0x1p-40 && scale < 0x1p40; }

// The constant scales at an input, and the zero points at the next.
std::optional<QuantizedWeights> scaling_at(const Rewriter& rewriter, const Step& step, size_t index, ValueId bytes) {
  const Tensor *scales = rewriter.constant(input_of(step, index)),
               *zeros = rewriter.constant(input_of(step, index + 1));
  if (!holds_bytes(rewriter, bytes) || scales == nullptr || scales->type() != DataType::kFloat32 || scales->rank() > 1)
    return std::nullopt;
  const bool has_zeros = step.node->has_input(index + 1);
  if (has_zeros && (zeros == nullptr || zeros->type() != rewriter.fact(bytes).type || zeros->size() != scales->size()))
    return std::nullopt;
  QuantizedWeights found{bytes};
  for (int64_t i = 0; i < scales->size(); ++i) {
    found.scales.push_back(static_cast<float>(scales->double_at(i)));
    found.zero_points.push_back(has_zeros ? static_cast<int32_t>(zeros->int_at(i)) : 0);
  }
  return found;
}

std::optional<ByteScale> single_scale_at(const Rewriter& rewriter, const Step& step, size_t index, ValueId bytes) {
  const std::optional<QuantizedWeights> found = scaling_at(rewriter, step, index, bytes);
  if (!found || found->scales.size() != 1 || !is_usual_scale(found->scales[0])) return std::nullopt;
  return ByteScale{rewriter.fact(bytes).type, found->scales[0], found->zero_points[0]};
}

// The step that takes an operand's bytes, and at which input.
std::pair<const Step*, size_t> reader_of_bytes(const Rewriter& rewriter, const Step& step, size_t index) {
  if (const QLinearForm* form = qlinear_form(*step.node)) return {&step, form->first_operand + 3 * index};
  const Step* producer = rewriter.producer(input_of(step, index));
  // A subgraph has captured the floats, and cannot reach the bytes.
  const bool dequantizes = producer != nullptr && producer->node->scope == step.node->scope &&
                           producer->node->is("DequantizeLinear") && rewriter.is_float(output_of(*producer));
  return {dequantizes ? producer : nullptr, 0};
}

}  // namespace

std::string_view plain_op_type(const Node& node) {
  const QLinearForm* form = qlinear_form(node);
  return form != nullptr ? form->plain : node.op_type;
}

size_t operand_count(const Step& step) { return step.node->inputs.size() / (is_qlinear(*step.node) ? 3 : 1); }

std::optional<QuantizedOperand> quantized_operand(const Rewriter& rewriter, const Step& step, size_t index) {
  const auto [reader, input] = reader_of_bytes(rewriter, step, index);
  if (reader == nullptr) return std::nullopt;
  const ValueId bytes = input_of(*reader, input);
  const std::optional<ByteScale> scale = single_scale_at(rewriter, *reader, input + 1, bytes);
  return scale ? std::optional(QuantizedOperand{bytes, *scale}) : std::nullopt;
}

std::optional<QuantizedResult> quantized_result(const Rewriter& rewriter, Step& step) {
  QuantizedResult result{&step};
  const QLinearForm* form = qlinear_form(*step.node);
  if (form == nullptr) {
    result.last = rewriter.sole_reader(output_of(step));
    if (result.last != nullptr && (result.last->node->is("Relu") || result.last->node->is("Clip"))) {
      const std::optional<simd::Activation> clamp = activation_of(rewriter, *result.last);
      if (!clamp) return std::nullopt;
      result.clamp = *clamp;
      result.last = rewriter.sole_reader(output_of(*result.last));
    }
    if (result.last == nullptr || !result.last->node->is("QuantizeLinear")) return std::nullopt;
  }
  const std::optional<ByteScale> scale =
      single_scale_at(rewriter, *result.last, form != nullptr ? form->result_scale : 1, output_of(*result.last));
  if (!scale) return std::nullopt;
  result.scale = *scale;
  return result;
}

std::optional<QuantizedWeights> quantized_weights(const Rewriter& rewriter, const Step& step, int64_t axis) {
  const auto [reader, input] = reader_of_bytes(rewriter, step, 1);
  const Tensor* bytes = reader != nullptr ? rewriter.constant(input_of(*reader, input)) : nullptr;
  if (bytes == nullptr || bytes->rank() < 2 || bytes->size() == 0) return std::nullopt;
  std::optional<QuantizedWeights> found = scaling_at(rewriter, *reader, input + 1, input_of(*reader, input));
  // A channel that training switched off may have any tiny scale.
  const auto is_tame = [](float scale) { return std::abs(scale) < 0x1p40F; };
  if (!found || !std::ranges::all_of(found->scales, is_tame)) return std::nullopt;
  const int64_t channels = bytes->dim(axis);
  if (found->scales.size() == 1) {
    return QuantizedWeights{found->bytes, std::vector(channels, found->scales[0]),
                            std::vector(channels, found->zero_points[0])};
  }
  const Granularity stated = reader == &step ? Granularity{axis} : Granularity::of(Attributes(*reader->node));
  const bool by_channel = stated.block == 0 && (stated.axis == axis || stated.axis == axis - bytes->rank());
  return by_channel && std::ssize(found->scales) == channels ? found : std::nullopt;
}

Node quantized_node(const Step& principal, std::string_view op_type, std::vector<ValueId> inputs, const Step& last) {
  Node node = Rewriter::node_like(principal, principal.node->op_type, std::move(inputs), last);
  node.op_type = op_type;
  node.domain = kOnnx;
  return node;
}

ShapeRule quantized_shape(const Step& principal, DataType type) {
  const Operator* plain = OperatorTable::standard().find(kOnnx, plain_op_type(*principal.node), kUnstatedOpset);
  return [plain, type](OpContext& context) {
    plain->shape(context);
    context.set_type(0, type);
  };
}

}  // namespace onnxscope
