#include <utility>

#include "onnxscope/rewrite/passes/passes.h"
#include "onnxscope/rewrite/passes/rounding.h"
#include "onnxscope/rewrite/passes/support.h"
#include "onnxscope/rewrite/patterns/patterns.h"

namespace onnxscope {
namespace {

constexpr int64_t kLargestMadeScale = 1 << 16;

// The operators need a scale, even where the model has none.
ValueId unit_scale(Editor& editor, const Normalization& found) {
  const Fact& x = editor.fact(found.x);
  if (!x.shape || std::ssize(*x.shape) < -found.axis) return kAbsent;
  const auto normalized = std::span(*x.shape).last(-found.axis);
  const int64_t count = product(normalized).constant().value_or(0);
  if (count < 1 || count > kLargestMadeScale || !to_constants(normalized)) return kAbsent;
  const Tensor ones = Tensor::from_doubles(std::vector<double>(count, 1), *to_constants(normalized), x.type);
  return editor.add_constant(found.last().scope, ones, found.last().outputs[0], "scale");
}

// Engines refuse to normalise nothing, where the parts would give an empty result.
bool has_elements_to_normalize(const Editor& editor, const Normalization& found) {
  const std::optional<Dims>& shape = editor.fact(found.x).shape;
  return shape && std::ssize(*shape) >= -found.axis && surely_at_least(product(std::span(*shape).last(-found.axis)), 1);
}

bool form_normalization(Editor& editor, const Node& division) {
  const std::optional<Normalization> found = find_normalization(editor, division);
  if (!found || !is_fusable_float(editor.fact(found->x).type) || !has_elements_to_normalize(editor, *found))
    return false;
  const std::string_view op_type = found->centred ? "LayerNormalization" : "RMSNormalization";
  if (!editor.offers(op_type, found->centred ? 17 : 23, division)) return false;
  const ValueId scale = found->scale != kAbsent ? found->scale : unit_scale(editor, *found);
  if (scale == kAbsent) return false;
  Node node = Editor::node_like(division, op_type, {found->x, scale});
  if (found->bias != kAbsent) node.inputs.push_back(found->bias);
  editor.set_attribute(node, "axis", AttributeType::kInt).i = found->axis;
  editor.set_attribute(node, "epsilon", AttributeType::kFloat).f = static_cast<float>(found->epsilon);
  editor.replace(found->last(), std::move(node));
  return true;
}

// Before opset 13, Softmax takes its axis and all after it as one.
bool form_softmax(Editor& editor, const Node& last) {
  const std::optional<SpelledSoftmax> found = find_softmax(editor, last);
  if (!found || editor.fact(found->x).type != DataType::kFloat32) return false;
  const std::string_view op_type = found->logarithmic ? "LogSoftmax" : "Softmax";
  const std::optional<int64_t> rank = editor.rank(found->x);
  if (!editor.offers(op_type, found->axis == -1 && rank ? 1 : 13, last)) return false;
  Node node = Editor::node_like(last, op_type, {found->x});
  editor.set_attribute(node, "axis", AttributeType::kInt).i = found->axis + rank.value_or(0);
  editor.replace(last, std::move(node));
  return true;
}

}  // namespace

int64_t form_normalizations(Editor& editor) {
  return edit_where_rounding_is_harmless(editor, [&](const Node& node) {
    return (node.opset >= 17 && form_normalization(editor, node)) || form_softmax(editor, node);
  });
}

}  // namespace onnxscope
