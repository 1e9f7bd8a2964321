#include "onnxscope/rewrite/passes/rounding.h"

#include <algorithm>
#include <vector>

namespace onnxscope {
namespace {

// By node; empty where the model takes no angle.
std::vector<bool> nodes_before_angles(Editor& editor) {
  std::vector<ValueId> pending;
  NodeId last = 0;
  editor.for_each_node([&](const Node& node) {
    last = std::max(last, node.id);
    if (node.is("Atan") && editor.producer_of_type(input_of(node, 0), "Div") != nullptr)
      pending.push_back(node.inputs[0]);
  });
  std::vector<bool> reached(pending.empty() ? 0 : last + 1);
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (id == kAbsent) continue;
    // A subgraph's input comes from its owner's, or from the trip before.
    const EditedValue& value = editor.value(id);
    const NodeId source = value.is_input ? editor.scope(value.scope).owner : value.producer;
    if (source == kAbsent || reached[source] || editor.node(source).is("Shape")) continue;
    reached[source] = true;
    const Node& node = editor.node(source);
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
    for (const Attribute& attribute : node.attributes) {
      if (attribute.subgraph == kAbsent) continue;
      for (const Port& port : editor.scope(attribute.subgraph).outputs) pending.push_back(port.value);
    }
  }
  return reached;
}

}  // namespace

int64_t edit_where_rounding_is_harmless(Editor& editor, FunctionRef<bool(const Node&)> edit) {
  const std::vector<bool> delicate = nodes_before_angles(editor);
  return editor.edit_each_plain_node(
      [&](const Node& node) { return !(node.id < std::ssize(delicate) && delicate[node.id]) && edit(node); });
}

}  // namespace onnxscope
