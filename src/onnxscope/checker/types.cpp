#include "onnxscope/checker/types.h"

#include <algorithm>

#include "onnxscope/base/text.h"

namespace onnxscope {
namespace {

bool is_typed(const Fact& fact) { return fact.container || fact.type != DataType::kUndefined; }

// In the words of the rest of our messages, where those are shorter.
std::string allowed_text(const TypeSet& types) {
  if (types.tensors.none()) return list_of(types.names, 3);
  std::vector<std::string> names;
  for (int number = 0; number < kDataTypeCount; ++number) {
    if (types.tensors[number]) names.emplace_back(name_of(static_cast<DataType>(number)));
  }
  return list_of(names, 8);
}

}  // namespace

bool types_differ(const Fact& a, const Fact& b) {
  if (!is_typed(a) || !is_typed(b)) return false;
  if (!a.container || !b.container) return a.kind != b.kind || a.type != b.type;
  return a.kind != b.kind || a.container->key_type != b.container->key_type ||
         types_differ(a.container->element, b.container->element);
}

void TypeChecker::check(const Node& node, const OperatorSchema& schema) {
  bindings_.clear();
  if (!check_side("input", node.inputs, schema.inputs)) return doubt_outputs(node);
  for (const ValueId input : node.inputs) {
    if (input == kAbsent || !doubted_[input]) continue;
    for (const ValueId output : node.outputs) {
      if (output != kAbsent && !types_differ(facts_[input], facts_[output])) doubted_[output] = true;
    }
  }
  if (!check_side("output", node.outputs, schema.outputs)) doubt_outputs(node);
}

void TypeChecker::doubt_outputs(const Node& node) {
  for (const ValueId output : node.outputs) {
    if (output != kAbsent) doubted_[output] = true;
  }
}

bool TypeChecker::check_side(std::string_view side, std::span<const ValueId> values,
                             const OperatorSchema::Parameters& parameters) {
  const size_t before = problems_.size();
  for (size_t i = 0; i < values.size(); ++i) {
    const OperatorSchema::Parameter* parameter = parameters.at(i);
    if (parameter == nullptr || values[i] == kAbsent || doubted_[values[i]] || !is_typed(facts_[values[i]])) continue;
    const Fact& fact = facts_[values[i]];
    const auto bound = std::ranges::find(bindings_, parameter->type, [](Binding each) { return each.parameter->type; });
    if (bound != bindings_.end() && parameter->homogeneous) {
      if (!types_differ(*bound->fact, fact)) continue;
      problems_.add(problem::kTypeMismatch, "its {} {} is {}, but must be {}, as {} is", side, parameter->name,
                    type_text(fact), type_text(*bound->fact),
                    bound->parameter == parameter ? "the first of them" : bound->parameter->name);
      continue;
    }
    if (parameter->homogeneous) bindings_.push_back({parameter, &fact});
    if (!parameter->types->excludes(fact)) continue;
    problems_.add(problem::kTypeMismatch, "its {} {} is {}, but in this opset it takes only {}", side, parameter->name,
                  type_text(fact), allowed_text(*parameter->types));
  }
  return problems_.size() == before;
}

}  // namespace onnxscope
