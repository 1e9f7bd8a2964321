#include "onnxscope/analysis/operator_checks.h"

#include <algorithm>

#include "onnxscope/analysis/inputs.h"

namespace onnxscope {

void check_operators(const Graph& graph, bool declared_types, const OperatorTable& operators) {
  for (const Node& node : graph.nodes()) {
    const std::optional<int> newest = OperatorTable::newest_opset(node.domain);
    if (!newest) continue;
    const Operator* row = operators.find(node);
    if (row == nullptr && (node.opset <= *newest || node.opset == kUnstatedOpset)) {
      fail("{}: there is no such operator", describe(node));
    }
    if (row != nullptr && row->domain == node.domain && row->first_opset > node.opset) {
      fail("{}: the operator begins with opset {}, but the model imports {}", describe(node), row->first_opset,
           node.opset);
    }
  }
  const Inputs inputs = declared_inputs(graph);
  const Inference inference = infer(graph, inputs.symbolic, {&operators, inputs.symbolic_names});
  if (declared_types) check_declared_types(graph, inference);
}

void check_declared_types(const Graph& graph, const Inference& inference) {
  for (ValueId id = 0; id < std::ssize(graph.values()); ++id) {
    const Value& value = graph.value(id);
    if (value.declared == nullptr || value.producer == kAbsent) continue;
    const Fact& inferred = inference.facts[id];
    const Fact declared = Fact::declared(*value.declared, [](std::string_view) { return Dim::unknown(); });
    const std::string node = describe(graph.node(value.producer));
    if (declared.type != DataType::kUndefined && inferred.type != DataType::kUndefined &&
        declared.type != inferred.type) {
      fail("{}: its output '{}' is declared as {}, but is {}", node, value.name, name_of(declared.type),
           name_of(inferred.type));
    }
    const auto may_agree = [](const Dim& a, const Dim& b) { return !surely_differ(a, b); };
    if (declared.shape && inferred.shape && !std::ranges::equal(*declared.shape, *inferred.shape, may_agree)) {
      fail("{}: its output '{}' is declared as {}, but is {}", node, value.name, text_of(*declared.shape),
           text_of(*inferred.shape));
    }
  }
}

}  // namespace onnxscope
