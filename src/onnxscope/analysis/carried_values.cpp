#include "onnxscope/analysis/carried_values.h"

#include "onnxscope/format/messages.h"
#include "onnxscope/graph/attributes.h"

namespace onnxscope {
namespace {

bool is_copy_of(const Graph& graph, ValueId value, ValueId original) {
  while (value != original && graph.value(value).producer != kAbsent) {
    const Node& node = graph.node(graph.value(value).producer);
    if (!node.is("Identity") || !node.has_input(0)) break;
    value = node.inputs[0];
  }
  return value == original;
}

}  // namespace

std::vector<CarriedValue> unchanged_inputs(const Graph& graph, const Node& node) {
  const bool is_loop = node.is("Loop");
  if ((!is_loop && !node.is("Scan")) || node.subgraph("body") == kAbsent) return {};
  const Scope& body = graph.scope(node.subgraph("body"));
  if (body.inputs.size() != node.inputs.size()) return {};
  const AttributeProto* scanned = Attributes(node).find("num_scan_inputs");
  // A Loop's body also takes the counter and the condition, and gives the condition.
  const size_t first_input = is_loop ? 2 : 0, first_output = is_loop ? 1 : 0;
  std::vector<CarriedValue> unchanged;
  for (size_t i = first_input; i < node.inputs.size(); ++i) {
    if (!node.has_input(i)) continue;
    const size_t slot = i - first_input;
    if (scanned != nullptr && static_cast<int64_t>(node.inputs.size() - i) <= scanned->i) {
      unchanged.push_back({i, node.inputs[i], body.inputs[i]});
    } else if (slot < node.outputs.size() && first_output + slot < body.outputs.size() &&
               is_copy_of(graph, body.outputs[first_output + slot], body.inputs[i])) {
      unchanged.push_back({i, node.inputs[i], body.inputs[i], body.outputs[first_output + slot], node.outputs[slot]});
    }
  }
  return unchanged;
}

}  // namespace onnxscope
