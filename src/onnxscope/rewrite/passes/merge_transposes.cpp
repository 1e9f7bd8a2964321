#include <algorithm>
#include <unordered_set>
#include <utility>

#include "onnxscope/rewrite/passes/passes.h"
#include "onnxscope/rewrite/passes/support.h"

namespace onnxscope {
namespace {

constexpr size_t kLongestCrossing = 8;

// The input whose elements a node maps one by one, if its others are single numbers.
std::optional<size_t> mapped_input(const Editor& editor, const Node& node) {
  static const std::unordered_set<std::string_view> kElementwise = {
      "Abs",      "Add",  "Cast",  "Ceil",       "Celu", "Clip",      "Cos",         "Div",       "Elu",
      "Erf",      "Exp",  "Floor", "Gelu",       "Log",  "LeakyRelu", "HardSigmoid", "HardSwish", "Mish",
      "Mul",      "Neg",  "Not",   "Pow",        "Relu", "Selu",      "Sigmoid",     "Sin",       "Softplus",
      "Softsign", "Sqrt", "Sub",   "Reciprocal", "Tanh", "Swish"};
  if (!kElementwise.contains(node.op_type)) return std::nullopt;
  std::optional<size_t> mapped;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.has_input(i) || editor.scalar(node, i)) continue;
    if (mapped) return std::nullopt;
    mapped = i;
  }
  return mapped;
}

std::optional<Shape> composed_order(const Editor& editor, const Node& inner, const Node& outer) {
  const std::optional<Shape> first = permutation_of(editor, inner);
  std::optional<Shape> order = permutation_of(editor, outer);
  if (!first || !order || first->size() != order->size()) return std::nullopt;
  for (int64_t& axis : *order) axis = (*first)[axis];
  return order;
}

bool merge_transpose_pair(Editor& editor, const Node& outer) {
  const Node* inner = editor.producer_of_type(outer.inputs[0], "Transpose");
  std::optional<Shape> order = inner != nullptr ? composed_order(editor, *inner, outer) : std::nullopt;
  if (!order) return false;
  if (std::ranges::is_sorted(*order)) return editor.bypass(outer, inner->inputs[0]);
  if (editor.sole_reader(outer.inputs[0]) == nullptr) return false;
  Node merged = Editor::node_like(outer, "Transpose", inner->inputs);
  editor.set_attribute(merged, "perm", AttributeType::kInts).ints = std::move(*order);
  editor.replace(outer, std::move(merged));
  return true;
}

// Two that cancel, around elementwise nodes. What those then compute is in another order, and so gets other names.
bool cancel_across(Editor& editor, const Node& outer) {
  std::vector<std::pair<const Node*, size_t>> between;
  ValueId value = outer.inputs[0];
  while (const Node* node = between.size() < kLongestCrossing ? editor.private_producer(value) : nullptr) {
    const std::optional<size_t> input = mapped_input(editor, *node);
    if (!input) break;
    between.emplace_back(node, *input);
    value = node->inputs[*input];
  }
  const Node* inner = between.empty() ? nullptr : editor.producer_of_type(value, "Transpose");
  const std::optional<Shape> order = inner != nullptr ? composed_order(editor, *inner, outer) : std::nullopt;
  if (!order || !std::ranges::is_sorted(*order) || editor.takes_dequantized(*inner)) return false;
  for (value = inner->inputs[0]; !between.empty(); between.pop_back()) {
    const auto [node, input] = between.back();
    Node moved = Editor::node_like(*node, node->op_type, node->inputs);
    moved.inputs[input] = value;
    if (between.size() == 1) {
      editor.replace(outer, std::move(moved));
    } else {
      value = editor.insert_before(*node, std::move(moved), "untransposed");
    }
  }
  return true;
}

}  // namespace

int64_t merge_transposes(Editor& editor) {
  return editor.edit_each_plain_node([&](const Node& node) {
    return node.is("Transpose") && (merge_transpose_pair(editor, node) || cancel_across(editor, node));
  });
}

}  // namespace onnxscope
