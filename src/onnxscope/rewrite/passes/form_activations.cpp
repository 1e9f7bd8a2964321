#include <utility>

#include "onnxscope/rewrite/passes/passes.h"
#include "onnxscope/rewrite/passes/rounding.h"
#include "onnxscope/rewrite/passes/support.h"
#include "onnxscope/rewrite/patterns/patterns.h"

namespace onnxscope {
namespace {

using GateKind = GatedActivation::Kind;

// Before HardSwish there was only its gate.
bool form_hard_gate(Editor& editor, const GatedActivation& found) {
  if (!found.chief->is("Clip") || !editor.offers("HardSigmoid", 6, found.last())) return false;
  Node gate = Editor::node_like(*found.chief, "HardSigmoid", {found.x});
  editor.set_attribute(gate, "alpha", AttributeType::kFloat).f = 1.0F / 6;
  editor.set_attribute(gate, "beta", AttributeType::kFloat).f = 0.5;
  const ValueId gated = editor.insert_before(found.last(), std::move(gate), "gate");
  editor.learn(gated, Fact::tensor(editor.fact(found.x).type, editor.fact(found.x).shape));
  editor.replace(found.last(), Editor::node_like(found.last(), "Mul", {found.x, gated}));
  return true;
}

// Swish is left as it is: onnxruntime has opset 24, but no kernel for it.
bool form_activation(Editor& editor, const Node& last) {
  const std::optional<GatedActivation> found = find_gated_activation(editor, last);
  if (!found || found->kind == GateKind::kSwish || !is_fusable_float(editor.fact(found->x).type)) return false;
  const bool is_hard = found->kind == GateKind::kHardSwish;
  const std::string_view op_type = is_hard ? "HardSwish" : "Gelu";
  if (!editor.offers(op_type, is_hard ? 14 : 20, last)) return is_hard && form_hard_gate(editor, *found);
  Node node = Editor::node_like(*found->chief, op_type, {found->x});
  if (found->kind == GateKind::kGeluTanh) editor.set_attribute(node, "approximate", AttributeType::kString).s = "tanh";
  editor.replace(last, std::move(node));
  return true;
}

}  // namespace

int64_t form_activations(Editor& editor) {
  return edit_where_rounding_is_harmless(editor, [&](const Node& node) { return form_activation(editor, node); });
}

}  // namespace onnxscope
