#include "onnxscope/engines/onnxruntime/matching/fusions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "onnxscope/base/text.h"

namespace onnxscope {
namespace {

using enum FusionStep::Operands;
using Part = Fusion::Part;

constexpr FusionStep kChannelAffine{"BatchNormalization Add Mul", kConstant, true};
constexpr FusionStep kBiasStep{"Add", kConstant};
constexpr FusionStep kScaleStep{"Mul Div", kConstant, true};
constexpr FusionStep kActivationStep{
    "Relu Clip Sigmoid Tanh LeakyRelu HardSigmoid HardSwish Elu Selu Softplus Softsign ThresholdedRelu"};

constexpr std::array kConvTail{kChannelAffine};
constexpr std::array kFusedConvTail{kChannelAffine, FusionStep{"Add Sum", kComputed}, kActivationStep};
constexpr std::array kActivatedConvTail{kChannelAffine, kActivationStep};
constexpr std::array kGemmTail{FusionStep{"Add Sum BatchNormalization", kComputed}};
constexpr std::array kFusedGemmTail{kGemmTail[0], kActivationStep};
constexpr std::array kScaleTail{kScaleStep};
constexpr std::array kBiasTail{kBiasStep};
constexpr std::array kRescaleTail{FusionStep{"Cast"}, FusionStep{"Mul"}, kBiasStep};
constexpr std::array kQuantizedTail{kBiasStep, FusionStep{"Relu Clip"}, FusionStep{"QuantizeLinear"}};
constexpr std::array kNormTail{FusionStep{"Reciprocal"}, FusionStep{"Div Mul"}, FusionStep{"Cast"},
                               FusionStep{"Mul", kConstant}, kBiasStep};
constexpr std::array kGeluTail{kBiasStep, FusionStep{"Mul"}, FusionStep{"Mul"}};
constexpr std::array kGateTail{FusionStep{"Mul"}};
constexpr std::array kAttentionTail{FusionStep{"Cast Where", kAny, true}, FusionStep{"MatMul"}, FusionStep{"Transpose"},
                                    FusionStep{"Reshape"}};

constexpr std::string_view kNorms =
    "LayerNormalization SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization "
    "EmbedLayerNormalization";
constexpr std::string_view kGelus = "Gelu BiasGelu FastGelu";
constexpr std::string_view kAttentions = "Attention MultiHeadAttention GroupQueryAttention QAttention";

struct FusionRow {
  std::string_view kernels;
  Fusion fusion;
};

constexpr std::array kFusionRows{
    FusionRow{"Conv NhwcConv", {"Conv", kConvTail}},
    FusionRow{"ConvTranspose", {"ConvTranspose", kConvTail}},
    FusionRow{"FusedConv NhwcFusedConv", {"Conv", kFusedConvTail}},
    FusionRow{"Gemm", {"MatMul", kGemmTail}},
    FusionRow{"FusedGemm", {"Gemm", kFusedGemmTail}},
    FusionRow{"FusedGemm", {"MatMul", kFusedGemmTail}},
    FusionRow{"FusedMatMul FusedMatMulActivation", {"MatMul", kScaleTail}},
    FusionRow{"MatMulIntegerToFloat DynamicQuantizeMatMul", {"MatMulInteger", kRescaleTail}},
    FusionRow{"MatMulIntegerToFloat DynamicQuantizeMatMul MatMulNBits", {"MatMul", kBiasTail}},
    FusionRow{"MatMulNBits", {"MatMulNBits", kBiasTail}},
    FusionRow{"QGemm", {"Gemm", kQuantizedTail}},
    FusionRow{"QGemm", {"MatMul", kQuantizedTail}},
    FusionRow{"NhwcMaxPool", {"MaxPool", {}}},
    FusionRow{"ReorderOutput", {"Transpose", {}}},
    FusionRow{"Upsample", {"Resize", {}}},
    FusionRow{kNorms, {"LayerNormalization", {}}},
    FusionRow{kNorms, {"SimplifiedLayerNormalization", {}}},
    FusionRow{kNorms, {"RMSNormalization", {}}},
    FusionRow{kNorms, {"Sqrt", kNormTail}},
    FusionRow{kGelus, {"Gelu", {}}},
    FusionRow{kGelus, {"FastGelu", {}}},
    FusionRow{kGelus, {"Erf", kGeluTail}},
    FusionRow{kGelus, {"Tanh", kGeluTail}},
    FusionRow{"QuickGelu", {"Sigmoid", kGateTail}},
    FusionRow{"QuickGelu", {"Swish", {}}},
    FusionRow{"BiasSoftmax", {"Softmax", {}}},
    FusionRow{kAttentions, {"Softmax", kAttentionTail}},
    FusionRow{"Split", {"Slice", {}}},
    FusionRow{"Split", {"Gather", {}}},
    FusionRow{"HardSigmoid", {"HardSwish", {}, Part::kFirst}},
    FusionRow{"Mul", {"HardSwish", {}, Part::kLater}},
    FusionRow{"Softplus", {"Mish", {}, Part::kFirst}},
    FusionRow{"Tanh Mul", {"Mish", {}, Part::kLater}},
    FusionRow{"SpaceToDepth", {"Concat", {}, Part::kFirst}},
    FusionRow{"Gather", {"Concat", {}, Part::kLater}},
};

}  // namespace

std::vector<Fusion> fusions_of(const Timeline::Kernel& kernel) {
  constexpr std::string_view kQuantized = "QLinear";
  const std::string_view op_type = kernel.op_type;
  // A blocked convolution is called Conv, whatever it has absorbed.
  if (op_type == "Conv" && contains_any(kernel.name, {"_nchwc"})) {
    return {{"Conv", kFusedConvTail}, {"FusedConv", kFusedConvTail}, {"BatchNormalization", kFusedConvTail}};
  }
  // So is the channels-last one of other devices, which takes its activation as an attribute.
  if (op_type == "Conv" && kernel.device == DeviceKind::kGpu) return {{"Conv", kActivatedConvTail}};
  std::vector<Fusion> fusions;
  for (const FusionRow& row : kFusionRows) {
    if (is_among(op_type, row.kernels)) fusions.push_back(row.fusion);
  }
  if (is_conversion(kernel)) return fusions;
  if (op_type.starts_with(kQuantized)) fusions.push_back({op_type.substr(kQuantized.size()), kQuantizedTail});
  if (std::ranges::count(fusions, op_type, &Fusion::core) == 0) fusions.insert(fusions.begin(), {op_type, {}});
  return fusions;
}

bool is_among(std::string_view op_type, std::string_view op_types) {
  while (!op_types.empty()) {
    const std::string_view first = op_types.substr(0, op_types.find(' '));
    if (first == op_type) return true;
    op_types.remove_prefix(std::min(first.size() + 1, op_types.size()));
  }
  return false;
}

bool is_unnamed(const Timeline::Kernel& kernel) {
  return kernel.name == fmt::format("{}_{}", kernel.op_type, kernel.index);
}

bool is_conversion(const Timeline::Kernel& kernel) { return kernel.conversion != Conversion::kNone; }

bool may_be_layout(std::string_view op_type) {
  return is_among(op_type, "Transpose Reshape Cast Identity Squeeze Unsqueeze QuantizeLinear DequantizeLinear");
}

bool can_contract(std::string_view op_type) {
  return contains_any(op_type, {"Conv", "MatMul", "Gemm", "Attention", "Einsum", "LSTM", "GRU", "RNN", "MoE"});
}

bool is_attention(std::string_view op_type) { return is_among(op_type, kAttentions); }

// A partition's name stands in for its operator, and no operator's name holds an underscore.
bool is_partition(const Timeline::Kernel& kernel) {
  return kernel.provider != "CPUExecutionProvider" && kernel.op_type.find_first_of("_-") != std::string::npos;
}

}  // namespace onnxscope
