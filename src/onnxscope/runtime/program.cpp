#include "onnxscope/runtime/program.h"

namespace onnxscope {

Control control_of(const Operator& op) {
  if (op.domain != kOnnx) return Control::kNone;
  if (op.name == "If") return Control::kIf;
  if (op.name == "Loop") return Control::kLoop;
  if (op.name == "Scan") return Control::kScan;
  return op.name == "SequenceMap" ? Control::kSequenceMap : Control::kNone;
}

const Value& Program::value(ValueId id) const {
  const auto stated = std::ssize(graph->values());
  return id < stated ? graph->value(id) : made_values[id - stated];
}

AttributeProto& Program::set_attribute(Node& node, std::string_view name) {
  std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  node.attributes.push_back({name, &made_attributes.emplace_back()});
  return made_attributes.back();
}

std::vector<const Fact*> Program::input_facts(const Node& node) const {
  std::vector<const Fact*> known;
  known.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) known.push_back(input == kAbsent ? nullptr : &facts[input]);
  return known;
}

void for_each_read(const Node& node, FunctionRef<void(ValueId)> visit) {
  for (const ValueId input : node.inputs) {
    if (input != kAbsent) visit(input);
  }
  for (const ValueId captured : node.captured) visit(captured);
}

bool reads_contents(const Node& node, size_t input) {
  if (node.is("CastLike")) return input == 0;
  return !reads_only_shape(node) && !node.is("RandomNormalLike") && !node.is("RandomUniformLike");
}

std::optional<Shape> fixed_shape(const Fact& fact) {
  if (fact.kind != Fact::Kind::kTensor || !fact.shape) return std::nullopt;
  return to_constants(*fact.shape);
}

}  // namespace onnxscope
