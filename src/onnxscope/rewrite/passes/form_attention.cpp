#include <algorithm>
#include <utility>

#include "onnxscope/rewrite/passes/passes.h"
#include "onnxscope/rewrite/passes/rounding.h"
#include "onnxscope/rewrite/patterns/patterns.h"

// The Attention operator does not broadcast as the products do, and it gives zeros for a row that is masked whole,
// where Softmax gives equal weights or NaN. So it is formed only without a mask, and where the sizes surely agree.
namespace onnxscope {
namespace {

bool form_one_attention(Editor& editor, const Node& last) {
  const std::optional<SpelledAttention> found = find_attention(editor, last);
  if (!found || found->keep != kAbsent || found->biases != std::array{kAbsent, kAbsent}) return false;
  Node node = Editor::node_like(*found->chief, "Attention", {});
  double scale = found->scale;
  for (const std::vector<SpelledAttention::Source>& sources : found->sources) {
    const auto source =
        std::find_if(sources.rbegin(), sources.rend(), [](const auto& s) { return s.axes == kHeadsFirst; });
    if (source == sources.rend() || editor.fact(source->value).type != DataType::kFloat32) return false;
    node.inputs.push_back(source->value);
    scale *= source->scale;
  }
  const Dims& queries = *editor.fact(node.inputs[0]).shape;
  for (const ValueId operand : node.inputs) {
    const Dims& shape = *editor.fact(operand).shape;
    if (shape[0] != queries[0] || shape[1] != queries[1] || !surely_at_least(product(shape), 1)) return false;
  }
  const auto is_quantized = [&](const Node* part) { return editor.takes_dequantized(*part); };
  if (!(scale > 0) || std::ranges::any_of(found->nodes, is_quantized)) return false;
  editor.set_attribute(node, "scale", AttributeType::kFloat).f = static_cast<float>(scale);
  editor.replace(last, std::move(node));
  return true;
}

}  // namespace

int64_t form_attention(Editor& editor) {
  return edit_where_rounding_is_harmless(editor, [&](const Node& node) {
    return node.is("MatMul") && editor.offers("Attention", 23, node) && form_one_attention(editor, node);
  });
}

}  // namespace onnxscope
