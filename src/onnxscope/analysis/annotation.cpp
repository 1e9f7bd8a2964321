#include "onnxscope/analysis/annotation.h"

#include <algorithm>
#include <unordered_map>

#include "onnxscope/format/model_files.h"
#include "onnxscope/format/save.h"

namespace onnxscope {
namespace {

bool has_type(const Fact& fact) {
  return fact.container ? has_type(fact.container->element) : fact.type != DataType::kUndefined;
}

// What becomes of the types and sizes that a model states already.
enum class Declared { kKept, kReplaced };

bool contradicts(const TypeProto::Tensor& tensor, const Fact& fact) {
  if (tensor.elem_type != 0 && tensor.elem_type != static_cast<int32_t>(fact.type)) return true;
  if (!tensor.shape || !fact.shape) return false;
  if (tensor.shape->dim.size() != fact.shape->size()) return true;
  for (size_t axis = 0; axis < fact.shape->size(); ++axis) {
    const TensorShapeProto::Dimension& dim = tensor.shape->dim[axis];
    if (dim.has(dim.dim_value) && dim.dim_value >= 0 && surely_differ((*fact.shape)[axis], dim.dim_value)) return true;
  }
  return false;
}

void write_type(TypeProto& type, const Fact& fact, Declared declared) {
  switch (fact.kind) {
    case Fact::Kind::kSequence:
      return write_type(type.sequence_type.edit().elem_type.edit(), fact.container->element, declared);
    case Fact::Kind::kOptional:
      return write_type(type.optional_type.edit().elem_type.edit(), fact.container->element, declared);
    case Fact::Kind::kMap:
      type.map_type.edit().key_type = static_cast<int32_t>(fact.container->key_type);
      return write_type(type.map_type.edit().value_type.edit(), fact.container->element, declared);
    case Fact::Kind::kTensor: break;
  }
  TypeProto::Tensor& tensor = type.tensor_type.edit();
  if (declared == Declared::kKept && contradicts(tensor, fact)) return;
  tensor.elem_type = static_cast<int32_t>(fact.type);
  if (!fact.shape) return;
  Repeated<TensorShapeProto::Dimension>& dims = tensor.shape.edit().dim;
  if (dims.size() != fact.shape->size()) dims.clear();
  for (size_t axis = 0; axis < fact.shape->size(); ++axis) {
    TensorShapeProto::Dimension& dim = axis < dims.size() ? dims[axis] : dims.add();
    const Dim& size = (*fact.shape)[axis];
    const bool is_stated = !dim.dim_param.empty() || (dim.has(dim.dim_value) && dim.dim_value >= 0);
    if (size.is_unknown() || (declared == Declared::kKept && is_stated && !size.is_constant())) continue;
    dim.reset(dim.dim_value);
    dim.reset(dim.dim_param);
    size.is_constant() ? dim.set(dim.dim_value, *size.constant()) : dim.set(dim.dim_param, size.text());
  }
}

Fact::Kind declared_kind(const TypeProto& type) {
  return Fact::declared(type, [](std::string_view) { return Dim::unknown(); }).kind;
}

// Runtimes accept nodes in any order, but the onnx package's checker does not.
void sort_nodes(GraphProto& target, const Graph& graph, const Scope& scope) {
  if (std::ranges::is_sorted(scope.nodes)) return;
  std::unordered_map<std::string_view, size_t> steps;
  for (size_t step = 0; step < scope.nodes.size(); ++step) {
    for (const ValueId output : graph.node(scope.nodes[step]).outputs) {
      if (output != kAbsent) steps[graph.value(output).name] = step;
    }
  }
  std::ranges::stable_sort(target.node.pointers, {}, [&](const MessagePtr& node) {
    size_t last = 0;
    for (const std::string& output : static_cast<const NodeProto&>(*node).output) last = std::max(last, steps[output]);
    return last;
  });
}

void annotate_scope(GraphProto& target, ScopeId id, const Graph& graph, const std::vector<Fact>& facts,
                    Declared declared) {
  const Scope& scope = graph.scope(id);
  std::unordered_map<std::string_view, ValueId> values;
  std::unordered_map<const NodeProto*, const Node*> owners;
  for (const NodeId node_id : scope.nodes) {
    const Node& node = graph.node(node_id);
    for (const ValueId output : node.outputs) {
      if (output != kAbsent && has_type(facts[output])) values[graph.value(output).name] = output;
    }
    if (!node.attributes.empty() && node.function.empty()) owners[node.proto] = &node;
  }
  const auto update = [&](ValueInfoProto& info) {
    const auto found = values.find(info.name);
    if (found == values.end()) return;
    const Fact& fact = facts[found->second];
    if (!info.type || declared_kind(*info.type) == fact.kind) write_type(info.type.edit(), fact, declared);
  };
  std::ranges::for_each(target.output, update);
  std::ranges::for_each(target.value_info, update);
  for (const ValueInfoProto& info : target.output) values.erase(info.name);
  for (const ValueInfoProto& info : target.value_info) values.erase(info.name);

  for (size_t i = 0; i < target.node.size(); ++i) {
    for (const std::string& name : target.node[i].output) {
      if (!values.contains(name)) continue;
      ValueInfoProto& info = target.value_info.add();
      info.name = name;
      update(info);
    }
    const auto owner = owners.find(&scope.proto->node[i]);
    for (AttributeProto& attribute : target.node[i].attribute) {
      const ScopeId subgraph = attribute.g && owner != owners.end() ? owner->second->subgraph(attribute.name) : kAbsent;
      if (subgraph != kAbsent) annotate_scope(attribute.g.edit(), subgraph, graph, facts, declared);
    }
  }
  sort_nodes(target, graph, scope);
}

// With the dimensions that the user gave as numbers, and the others as symbols.
Inference infer_as_given(const Analysis& analysis, const OperatorTable& operators, std::map<ValueId, Fact>& inputs) {
  NamedDims names = analysis.inputs.concrete_names;
  for (const InputDimension& dimension : analysis.inputs.dimensions) {
    if (dimension.assumed) names[dimension.name] = analysis.inputs.symbolic_names.at(dimension.name);
  }
  for (const auto& [id, symbolic] : analysis.inputs.symbolic) {
    Fact& fact = inputs[id] = symbolic;
    if (fact.constant) fact.constant = nullptr;  // the saved model must hold for other contents too
    if (!fact.shape) continue;
    for (Dim& dim : *fact.shape) dim = dim.is_constant() ? dim : names.at(dim.text());
  }
  return infer(*analysis.graph, inputs, {&operators, names, false});
}

}  // namespace

void write_shapes(GraphProto& target, const Analysis& analysis, const OperatorTable& operators) {
  const Graph& graph = *analysis.graph;
  std::map<ValueId, Fact> inputs;
  annotate_scope(target, kMainScope, graph, infer_as_given(analysis, operators, inputs).facts, Declared::kReplaced);
  std::unordered_map<std::string_view, const Fact*> named;
  for (const auto& [id, fact] : inputs) {
    if (has_type(fact)) named[graph.value(id).name] = &fact;
  }
  for (ValueInfoProto& info : target.input) {
    if (named.contains(info.name)) write_type(info.type.edit(), *named[info.name], Declared::kReplaced);
  }
}

std::shared_ptr<ModelProto> with_shapes(const Graph& graph, const Inference& inference) {
  auto annotated = std::make_shared<ModelProto>(graph.model());
  annotate_scope(annotated->graph.edit(), kMainScope, graph, inference.facts, Declared::kKept);
  return annotated;
}

void save_with_shapes(const Analysis& analysis, const Path& source, const Path& target) {
  ModelProto model = analysis.graph->model();
  write_shapes(model.graph.edit(), analysis);
  const std::vector<Path> sources = files_of_model(model, source);
  save_model(model, target, {.external_data = sources.size() > 1, .allow_large = true, .sources = sources});
}

}  // namespace onnxscope
