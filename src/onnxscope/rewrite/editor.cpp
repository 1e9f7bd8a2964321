#include "onnxscope/rewrite/editor.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/format/tensor_data.h"

// How the editor is made, and what it can be asked. Its edits are in edits.cpp.
namespace onnxscope {
namespace {

constexpr int kMostCarriers = 8;  // in a row, which keeps the time linear
constexpr std::array<std::string_view, 10> kCarriersOfQuantization = {
    "Identity", "Cast", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Slice", "Split", "MaxPool"};

// The nodes of an inlined function come to stand under the model's opsets, whichever the function imports.
class ModelOpsets {
 public:
  explicit ModelOpsets(const ModelProto& model) {
    for (const OperatorSetIdProto& opset : model.opset_import) {
      int& version = versions_[opset.domain == "ai.onnx" ? std::string_view() : opset.domain];
      version = static_cast<int>(std::clamp<int64_t>(opset.version, version, kUnstatedOpset - 1));
    }
  }

  void impose_on(Node& node) {
    if (node.opset == kUnstatedOpset) return;
    const int opset = versions_.try_emplace(node.domain, node.opset).first->second;
    const Operator* row = opset < node.opset ? OperatorTable::standard().find(node) : nullptr;
    if (row != nullptr && row->first_opset > opset)
      unsupported("the function '{}' cannot be inlined: {} needs opset {}, and the model has {}", node.function,
                  describe(node), row->first_opset, opset);
    node.opset = opset;
  }

 private:
  std::map<std::string_view, int> versions_;
};

}  // namespace

std::string callable_name(std::string_view domain, std::string_view name) {
  return fmt::format("{}:{}", domain == "ai.onnx" ? "" : domain, name);
}

Editor::Editor(std::shared_ptr<const ModelProto> model, FunctionRef<bool(const FunctionProto&)> inlines)
    : model_(std::move(model)) {
  if (!model_->training_info.empty()) unsupported("a model with training_info cannot be rewritten");
  // A Graph inlines every function of its model, so it is shown one that has only those.
  auto shown = std::make_shared<ModelProto>();
  shown->graph.pointer = model_->graph.pointer;
  shown->opset_import.pointers = model_->opset_import.pointers;
  for (size_t i = 0; i < model_->functions.size(); ++i) {
    const FunctionProto& function = *functions_.emplace_back(&model_->functions[i]);
    callable_.insert(callable_name(function.domain, function.name));
    if (inlines(function)) shown->functions.pointers.push_back(model_->functions.pointers[i]);
  }
  graph_ = std::make_unique<const Graph>(std::move(shown));

  for (const Value& value : graph_->values()) values_.push_back({value});
  ModelOpsets opsets(*model_);
  for (const Node& source : graph_->nodes()) {
    EditedNode& node = nodes_.emplace_back(EditedNode{source});
    const auto lists_graphs = [](const Attribute& attribute) { return !attribute.proto->graphs.empty(); };
    if (std::ranges::any_of(node.attributes, lists_graphs))
      unsupported("{} has a list of graphs, in which names cannot be followed", describe(node));
    node.moved = !node.function.empty();
    if (node.moved) opsets.impose_on(node);
    edits_ += node.moved ? 1 : 0;
    classify(node);
    link_inputs(node);
  }
  scopes_.resize(graph_->scopes().size());
  for (ScopeId id = 0; id < scope_count(); ++id) import_scope(id);
}

void Editor::import_scope(ScopeId id) {
  const Scope& source = graph_->scope(id);
  const GraphProto& proto = *source.proto;
  EditedScope& scope = scopes_[id] = {.owner = source.owner, .proto = &proto, .initializers = source.initializers};
  auto given = source.inputs.begin(), defaulted = source.defaulted.begin();
  for (const ValueInfoProto& info : proto.input) {
    const Value* next = defaulted != source.defaulted.end() ? &graph_->value(*defaulted) : nullptr;
    const bool has_default =
        next != nullptr &&
        info.name == (next->initializer != nullptr ? next->initializer->name : next->sparse_initializer->values->name);
    values_[scope.inputs.emplace_back(Port{has_default ? *defaulted++ : *given++, &info}).value].is_input = true;
  }
  for (size_t i = 0; i < source.outputs.size(); ++i)
    ++values_[scope.outputs.emplace_back(Port{source.outputs[i], &proto.output[i]}).value].listings;

  std::unordered_map<const TypeProto*, const ValueInfoProto*> infos;
  for (const ValueInfoProto& info : proto.value_info) {
    if (info.type) infos[&*info.type] = &info;
  }
  std::unordered_set<std::string_view> parameters;
  for (const TensorAnnotation& annotation : proto.quantization_annotation) {
    for (const StringStringEntryProto& entry : annotation.quant_parameter_tensor_names) parameters.insert(entry.value);
  }
  const auto annotate = [&](EditedValue& value) {
    if (const auto found = infos.find(value.declared); found != infos.end()) value.info = found->second;
    if (!parameters.empty() && parameters.contains(value.name)) ++value.listings;
  };
  for (const ValueId initializer : source.initializers) annotate(values_[initializer]);
  for (const NodeId node : source.nodes) {
    nodes_[node].position = scope.nodes.insert(scope.nodes.end(), node);
    for (const ValueId output : nodes_[node].outputs) {
      if (output != kAbsent) annotate(values_[output]);
    }
  }
}

void Editor::classify(EditedNode& node) const {
  node.is_call = !callable_.empty() && callable_.contains(callable_name(node.domain, node.op_type));
  const Operator* row = node.row = node.is_call ? nullptr : OperatorTable::standard().find(node);
  const auto fits = [](const std::vector<ValueId>& values, Arity arity) {
    const auto needed = std::span(values).first(
        arity.most == Arity::kAny ? values.size() : std::min<size_t>(arity.least, values.size()));
    return values.size() >= arity.least && values.size() <= arity.most && std::ranges::count(needed, kAbsent) == 0;
  };
  node.is_plain = row != nullptr && row->domain == kOnnx && node.opset >= std::max(7, row->first_opset) &&
                  node.opset != kUnstatedOpset && node.has_input(0) && node.has_output(0) &&
                  fits(node.inputs, row->inputs) && fits(node.outputs, row->outputs);
}

const Tensor* Editor::constant(ValueId id) const {
  if (id == kAbsent) return nullptr;
  EditedValue& value = values_[id];
  if (!value.fact.constant && is_stored(id) && is_loaded(*value.initializer))
    value.fact = Fact::of(Tensor::from_proto(*value.initializer));
  return value.fact.constant.get();
}

const Node* Editor::producer(ValueId value) const {
  const NodeId id = value == kAbsent ? kAbsent : values_[value].producer;
  return id != kAbsent && nodes_[id].is_plain ? &nodes_[id] : nullptr;
}

const Node* Editor::sole_reader(ValueId id) const {
  const EditedValue& value = values_[id];
  if (value.reads.size() != 1 || value.listings > 0) return nullptr;
  const EditedNode& reader = nodes_[value.reads[0].node];
  return reader.is_plain && reader.scope == value.scope ? &reader : nullptr;
}

bool Editor::is_visible(ValueId id, ScopeId from) const {
  const EditedValue& value = values_[id];
  if (value.producer == kAbsent && !value.is_initializer() && !value.is_input) return false;
  while (from != value.scope && from != kMainScope) from = nodes_[scopes_[from].owner].scope;
  return from == value.scope;
}

bool Editor::takes_dequantized(const Node& node) const {
  return std::ranges::any_of(node.inputs, [&](ValueId input) {
    for (int passed = 0; passed <= kMostCarriers && input != kAbsent && values_[input].producer != kAbsent; ++passed) {
      const Node& source = nodes_[values_[input].producer];
      if (source.op_type == "DequantizeLinear") return true;
      input = std::ranges::count(kCarriersOfQuantization, source.op_type) > 0 ? input_of(source, 0) : kAbsent;
    }
    return false;
  });
}

bool Editor::offers(std::string_view op_type, int first_opset, const Node& node) const {
  return node.opset >= first_opset && (callable_.empty() || !callable_.contains(callable_name(kOnnx, op_type)));
}

void Editor::visit_scope(ScopeId id, FunctionRef<void(const EditedNode&)> visit) {
  std::list<NodeId>& order = scopes_[id].nodes;
  for (auto next = order.begin(); next != order.end();) {
    const EditedNode& node = nodes_[*next];
    if (node.removed) {
      next = order.erase(next);
      continue;
    }
    if (node.id % 1024 == 0) check_interrupt();
    for (const Attribute& attribute : node.attributes) {
      if (attribute.subgraph != kAbsent) visit_scope(attribute.subgraph, visit);
    }
    visit(node);
    ++next;
  }
}

void Editor::for_each_node(FunctionRef<void(const EditedNode&)> visit) { visit_scope(kMainScope, visit); }

int64_t Editor::edit_each_plain_node(FunctionRef<bool(const Node&)> edit) {
  int64_t count = 0;
  for_each_node([&](const EditedNode& node) {
    try {
      count += node.is_plain && edit(node) ? 1 : 0;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kUnsupported) throw;
    }
  });
  return count;
}

std::string_view Editor::fresh_name(std::string_view wish) {
  if (names_.empty()) {
    names_.reserve(values_.size());
    for (const Value& value : graph_->values()) names_.insert(value.name);
  }
  std::string name(wish);
  while (names_.contains(name)) name = fmt::format("{}_{}", wish, ++suffixes_[std::string(wish)]);
  return *names_.insert(made_names_.emplace_back(std::move(name))).first;
}

// A scope's own values have lower ids than those that came into it, and so keep their names.
void Editor::settle_names() {
  if (scopes_.size() == 1 && model_->functions.empty()) return;
  std::vector<std::vector<ValueId>> members(scopes_.size());
  for (ValueId id = 0; id < value_count(); ++id) members[values_[id].scope].push_back(id);
  std::unordered_set<std::string_view> visible;
  const auto settle = [&](const auto& self, ScopeId scope) -> void {
    for (const ValueId id : members[scope]) {
      std::string_view& name = values_[id].name;
      if (!visible.insert(name).second) visible.insert(name = fresh_name(name));
    }
    for (const NodeId id : scopes_[scope].nodes) {
      for (const Attribute& attribute : nodes_[id].attributes) {
        if (attribute.subgraph != kAbsent && !nodes_[id].removed) self(self, attribute.subgraph);
      }
    }
    for (const ValueId id : members[scope]) visible.erase(values_[id].name);
  };
  settle(settle, kMainScope);
}

}  // namespace onnxscope
