#include "onnxscope/commands/modules/layer_classes.h"

#include <fmt/format.h>

#include <map>

#include "onnxscope/base/text.h"
#include "onnxscope/commands/modules/weight_owners.h"

namespace onnxscope {
namespace {

// "Conv2d" for a node on images.
std::string with_dimensions(std::string_view stem, const Analysis& analysis, const Node& node) {
  for (const ValueId input : node.inputs) {
    if (input == kAbsent || !analysis.fact(input).shape) continue;
    return fmt::format("{}{}d", stem, std::max<int64_t>(std::ssize(*analysis.fact(input).shape) - 2, 1));
  }
  return std::string(stem);
}

}  // namespace

bool is_product(const Node& node) { return contains_any(node.op_type, {"Conv", "MatMul", "Gemm"}); }

std::string class_with_weights(const Analysis& analysis, const Node& node) {
  const std::string_view op_type = node.op_type;
  if (op_type == "LayerNormalization") return "LayerNorm";
  if (op_type == "BatchNormalization") return with_dimensions("BatchNorm", analysis, node);
  if (op_type == "LSTM" || op_type == "GRU" || op_type == "RNN") return std::string(op_type);
  if (!(is_product(node) || op_type == "Gather") || !takes_weight(analysis, node, 2)) return "";
  if (op_type == "Gather")
    return node.has_input(0) && analysis.origins[node.inputs[0]] <= Origin::kConstant ? "Embedding" : "";
  if (!contains_any(op_type, {"Conv"})) return "Linear";
  return with_dimensions(op_type.ends_with("Transpose") ? "ConvTranspose" : "Conv", analysis, node);
}

std::string class_without_weights(const Analysis& analysis, const Node& node) {
  static const std::map<std::string_view, std::string_view> kActivations = {
      {"Elu", "ELU"},     {"Gelu", "GELU"}, {"HardSwish", "Hardswish"}, {"LeakyRelu", "LeakyReLU"},
      {"PRelu", "PReLU"}, {"Relu", "ReLU"}, {"Sigmoid", "Sigmoid"},     {"Softmax", "Softmax"},
      {"Tanh", "Tanh"}};
  if (node.op_type == "MaxPool") return with_dimensions("MaxPool", analysis, node);
  if (node.op_type == "AveragePool") return with_dimensions("AvgPool", analysis, node);
  const auto found = kActivations.find(node.op_type);
  return std::string(found == kActivations.end() ? "" : found->second);
}

}  // namespace onnxscope
