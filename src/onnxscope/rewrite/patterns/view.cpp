#include "onnxscope/rewrite/patterns/view.h"

#include <algorithm>
#include <cmath>

#include "onnxscope/base/limits.h"
#include "onnxscope/graph/attributes.h"

namespace onnxscope {

const Node* GraphView::producer_of_type(ValueId value, std::string_view op_type) const {
  const Node* node = producer(value);
  return node != nullptr && node->is(op_type) ? node : nullptr;
}

const Node* GraphView::private_producer(ValueId value) const {
  return value != kAbsent && sole_reader(value) != nullptr ? producer(value) : nullptr;
}

std::optional<int64_t> GraphView::rank(ValueId value) const {
  if (value == kAbsent || !fact(value).shape) return std::nullopt;
  return std::ssize(*fact(value).shape);
}

std::optional<double> GraphView::scalar(const Node& node, size_t input) const {
  const Tensor* tensor = node.has_input(input) ? fact(node.inputs[input]).constant.get() : nullptr;
  if (tensor == nullptr || tensor->size() != 1 || !(is_floating(tensor->type()) || is_integer(tensor->type())))
    return std::nullopt;
  int64_t beside = 0;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (i != input) beside = std::max(beside, rank(node.inputs[i]).value_or(0));
  }
  return tensor->rank() <= beside ? std::optional(tensor->double_at(0)) : std::nullopt;
}

std::optional<double> GraphView::factor(const Node& node, size_t input) const {
  const double number = scalar(node, input).value_or(0);
  const bool moderate = std::abs(number) <= kLargestFusedFactor && std::abs(number) >= 1 / kLargestFusedFactor;
  return moderate ? std::optional(number) : std::nullopt;
}

std::optional<std::vector<int64_t>> GraphView::integers(const Node& node, std::string_view attribute,
                                                        size_t input) const {
  if (!node.has_input(input)) return Attributes(node).integers(attribute);
  const Tensor* given = fact(node.inputs[input]).constant.get();
  if (given == nullptr || !is_integer(given->type()) || given->size() > limits::kFoldedElements) return std::nullopt;
  return given->to_ints();
}

bool is_close(double value, double exact, DataType type) {
  return std::abs(value - exact) <= (bit_width(type) == 16 ? 1e-3 : 1e-5) * std::abs(exact);
}

}  // namespace onnxscope
