#include "onnxscope/engines/openvino/imports.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

namespace onnxscope {
namespace {

// The branches of an If may use the same names.
std::unordered_map<std::string_view, ValueId> values_that_may_run(const Analysis& analysis) {
  std::unordered_map<std::string_view, ValueId> named;
  for (ValueId id = 0; const Value& value : analysis.graph->values()) {
    if (analysis.concrete.runs[value.scope] != 0) named.emplace(value.name, id);
    ++id;
  }
  return named;
}

// OpenVINO narrows integers and widens float16, and has no scalars in its compiled graph.
bool can_hold(const CompiledModel::Output& output, const Fact& fact) {
  if (!output.shape || !fact.shape || is_floating(output.type) != is_floating(fact.type)) return false;
  if (bit_width(output.type) <= 8 && output.type != fact.type && fact.type != DataType::kBool) return false;
  if (fact.shape->empty()) return *output.shape == std::vector<int64_t>{1};
  return std::ranges::equal(*output.shape, *fact.shape,
                            [](int64_t size, const Dim& dim) { return dim.constant().value_or(size) == size; });
}

}  // namespace

std::vector<Import> find_imports(const CompiledModel& model, const Analysis& analysis) {
  const auto named = values_that_may_run(analysis);
  const auto producer_of = [&](ValueId value) { return analysis.graph->value(value).producer; };
  std::vector<Import> imports(model.operations.size());
  for (size_t position = imports.size(); position-- > 0;) {
    Import& import = imports[position];
    for (const std::vector<std::string>& names : model.operations[position].tensors) {
      // A tensor also bears the names of the Identity nodes after it.
      ValueId& first = import.values.emplace_back(kAbsent);
      for (const std::string& name : names) {
        const auto found = named.find(name);
        if (found != named.end() && (first == kAbsent || producer_of(found->second) < producer_of(first)))
          first = found->second;
      }
      if (first != kAbsent) import.node = producer_of(first);
    }
    // QuantizeLinear is imported as this and a Convert, which the compiler then folds into it.
    if (model.operations[position].type == "FakeQuantize" && import.node != kAbsent &&
        analysis.graph->node(import.node).op_type == "QuantizeLinear") {
      import.values = analysis.graph->node(import.node).outputs;
    }
    // An operation without such names is a part of the node that reads its result.
    for (const CompiledModel::Port input : model.operations[position].inputs) imports[input.source].node = import.node;
  }
  return imports;
}

std::vector<std::vector<ValueId>> values_of_steps(const CompiledModel& model, const std::vector<Import>& imports,
                                                  const Analysis& analysis) {
  std::vector<size_t> last_parts(model.operations.size());
  std::vector<std::vector<ValueId>> values;
  for (const CompiledModel::Step& step : model.steps) {
    for (const int origin : step.origins) {
      if (step.kind != CompiledModel::Kind::kConversion) last_parts[origin] = values.size();
    }
    values.emplace_back(step.outputs.size(), kAbsent);
  }
  for (size_t position = 0; position < values.size(); ++position) {
    const CompiledModel::Step& step = model.steps[position];
    // OpenVINO moves arithmetic across steps that only move elements, and leaves them their names.
    const bool moves_unknown = step.only_moves && std::ranges::any_of(step.inputs, [&](CompiledModel::Port input) {
                                 return model.steps[input.source].kind != CompiledModel::Kind::kConstant &&
                                        model.output_at(input).type == step.outputs[0].type &&
                                        values[input.source][input.output] == kAbsent;
                               });
    if (moves_unknown) continue;
    if (step.kind == CompiledModel::Kind::kConversion) {
      values[position] = {values[step.inputs[0].source][step.inputs[0].output]};
    } else if (step.ends_with_last_origin && last_parts[step.origins.back()] == position &&
               imports[step.origins.back()].values.size() == step.outputs.size()) {
      values[position] = imports[step.origins.back()].values;
    }
    for (size_t output = 0; ValueId & value : values[position]) {
      if (value != kAbsent && !can_hold(step.outputs[output], analysis.fact(value))) value = kAbsent;
      ++output;
    }
  }
  return values;
}

}  // namespace onnxscope
