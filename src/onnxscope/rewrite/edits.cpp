#include <algorithm>
#include <utility>

#include "onnxscope/format/tensor_data.h"
#include "onnxscope/rewrite/editor.h"

namespace onnxscope {
namespace {

// The smaller list moves, so that a long chain of merges stays linear.
void join_origins(std::vector<NodeId>& into, EditedNode& from) {
  if (from.origins.empty()) return into.push_back(from.id);
  if (from.origins.size() > into.size()) into.swap(from.origins);
  into.insert(into.end(), from.origins.begin(), from.origins.end());
  from.origins = {};
}

std::shared_ptr<const TensorProto> proto_of(const Tensor& tensor) {
  auto proto = std::make_shared<TensorProto>();
  proto->data_type = static_cast<int32_t>(tensor.type());
  proto->dims = tensor.shape();
  if (tensor.type() == DataType::kString) {
    proto->string_data.assign(tensor.data<std::string>(), tensor.data<std::string>() + tensor.size());
  } else {
    set_tensor_bytes(*proto, tensor.bytes());
  }
  return proto;
}

}  // namespace

Node Editor::node_like(const Node& chief, std::string_view op_type, std::vector<ValueId> inputs) {
  Node node{.name = chief.name, .op_type = op_type, .opset = chief.opset, .inputs = std::move(inputs)};
  node.proto = chief.proto;
  if (op_type == chief.op_type) node.attributes = chief.attributes;
  return node;
}

AttributeProto& Editor::set_attribute(Node& node, std::string_view name, AttributeType type) {
  std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  AttributeProto& attribute = made_attributes_.emplace_back();
  attribute.name = name;
  attribute.type = type;
  if (type == AttributeType::kInt) attribute.set(attribute.i, 0);
  if (type == AttributeType::kFloat) attribute.set(attribute.f, 0);
  node.attributes.push_back({attribute.name, &attribute});
  return attribute;
}

ValueId Editor::add_value(ScopeId scope, std::string_view stem, std::string_view role) {
  values_.push_back({{.name = fresh_name(fmt::format("{}_{}", stem, role)), .scope = scope}});
  return value_count() - 1;
}

void Editor::store(ValueId id, const Tensor& tensor) {
  EditedValue& value = values_[id];
  value.made = proto_of(tensor);
  value.initializer = value.made.get();
  value.fact = Fact::of(tensor);
  scopes_[value.scope].initializers.push_back(id);
}

ValueId Editor::add_constant(ScopeId scope, const Tensor& tensor, ValueId beside, std::string_view role) {
  const ValueId id = add_value(scope, values_[beside].name, role);
  store(id, tensor);
  return id;
}

EditedNode& Editor::add_node(const Node& next, Node draft) {
  const EditedNode& anchor = nodes_[next.id];
  draft.id = static_cast<NodeId>(nodes_.size());
  draft.scope = anchor.scope;
  EditedNode& node = nodes_.emplace_back(EditedNode{std::move(draft)});
  node.origins = {anchor.origins.empty() ? anchor.id : anchor.origins.front()};
  node.position = scopes_[node.scope].nodes.insert(anchor.position, node.id);
  for (const ValueId output : node.outputs) values_[output].producer = node.id;
  classify(node);
  link_inputs(node);
  ++edits_;
  return node;
}

ValueId Editor::insert_before(const Node& next, Node draft, std::string_view role) {
  const ValueId output = add_value(next.scope, values_[next.outputs[0]].name, role);
  // Unless it stands in for `next`, that one keeps the name.
  if (!draft.name.empty() && draft.name == next.name && draft.op_type != next.op_type)
    draft.name = made_names_.emplace_back(fmt::format("{}_{}", draft.name, role));
  draft.outputs = {output};
  add_node(next, std::move(draft));
  return output;
}

void Editor::replace(const Node& last, Node draft) {
  EditedNode& node = nodes_[last.id];
  std::vector<NodeId> origins;
  join_origins(origins, node);
  unlink_inputs(node);
  draft.id = node.id;
  draft.scope = node.scope;
  draft.outputs = node.outputs;
  static_cast<Node&>(node) = std::move(draft);
  classify(node);
  link_inputs(node);
  sweep(&origins);
  node.origins = std::move(origins);
  ++edits_;
}

bool Editor::bypass(const Node& bypassed, std::span<const ValueId> equals) {
  EditedNode& node = nodes_[bypassed.id];
  const int opset = node.domain.empty() ? node.opset : kUnstatedOpset;
  // An output must keep its name, so the earlier node is made to write it, if that one's name may go.
  const auto needs_identity = [&](ValueId output, ValueId equal) {
    const EditedValue& earlier = values_[equal];
    return values_[output].listings > 0 &&
           (earlier.producer == kAbsent || earlier.listings > 0 || earlier.scope != node.scope);
  };
  for (size_t i = 0; i < equals.size(); ++i) {
    if (!node.has_output(i) || !needs_identity(node.outputs[i], equals[i])) continue;
    const bool has_identity = opset != kUnstatedOpset && offers("Identity", fact(equals[i]).container ? 16 : 1, node);
    if (!has_identity || (node.is("Identity") && node.inputs[0] == equals[i])) return false;
  }
  for (size_t i = 0; i < equals.size(); ++i) {
    const ValueId output = node.outputs[i], equal = equals[i];
    if (!is_read(output)) continue;
    const bool copies = needs_identity(output, equal);
    detach(output);
    if (copies) {
      Node identity = node_like(node, "Identity", {equal});
      identity.outputs = {output};
      add_node(node, std::move(identity));
    } else if (values_[output].listings == 0) {
      move_reads(output, equal);
    } else {
      values_[output].producer = std::exchange(values_[equal].producer, kAbsent);
      std::ranges::replace(nodes_[values_[output].producer].outputs, equal, output);
      move_reads(equal, output);
    }
  }
  remove(node);
  sweep();
  return true;
}

void Editor::fold(const Node& folded, FunctionRef<Tensor(ValueId)> contents) {
  EditedNode& node = nodes_[folded.id];
  for (const ValueId output : node.outputs) {
    if (is_read(output)) store(output, contents(output));
  }
  remove(node);
  sweep();
}

void Editor::fold(const Node& constant, const TensorProto& contents) {
  values_[constant.outputs[0]].initializer = &contents;
  scopes_[constant.scope].initializers.push_back(constant.outputs[0]);
  remove(nodes_[constant.id]);
}

// The branch's results reach the If's outputs through Identity nodes, most of which are bypassed at once.
void Editor::inline_branch(const Node& choice, ScopeId branch) {
  EditedNode& node = nodes_[choice.id];
  EditedScope &inner = scopes_[branch], &outer = scopes_[node.scope];
  for (const NodeId id : inner.nodes) {
    nodes_[id].scope = node.scope;
    nodes_[id].moved = true;
    for (const ValueId output : nodes_[id].outputs) {
      if (output != kAbsent) values_[output].scope = node.scope;
    }
  }
  outer.nodes.splice(node.position, inner.nodes);
  for (const ValueId id : std::exchange(inner.initializers, {})) {
    if (values_[id].scope != branch) continue;
    values_[id].scope = node.scope;
    outer.initializers.push_back(id);
  }
  std::vector<NodeId> copies;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!is_read(node.outputs[i])) continue;
    Node identity = node_like(node, "Identity", {inner.outputs[i].value});
    identity.outputs = {std::exchange(node.outputs[i], kAbsent)};
    copies.push_back(add_node(node, std::move(identity)).id);
  }
  remove(node);
  sweep();
  for (const NodeId id : copies) bypass(nodes_[id], nodes_[id].inputs[0]);
}

void Editor::remove_output(const Node& choice, size_t output) {
  EditedNode& node = nodes_[choice.id];
  if (node.has_output(output)) detach(node.outputs[output]);
  node.outputs.erase(node.outputs.begin() + output);
  for (const Attribute& attribute : node.attributes) {
    if (attribute.subgraph == kAbsent) continue;
    std::vector<Port>& ports = scopes_[attribute.subgraph].outputs;
    --values_[released_.emplace_back(ports[output].value)].listings;
    ports.erase(ports.begin() + output);
  }
  ++edits_;
  sweep();
}

void Editor::merge_constant(ValueId copy, ValueId original) {
  if (!is_visible(original, values_[copy].scope)) {
    values_[original].scope = kMainScope;
    scopes_[kMainScope].initializers.push_back(original);
  }
  move_reads(copy, original);
  remove_if_unread(copy);
}

void Editor::remove_if_unread(ValueId value) {
  released_.push_back(value);
  sweep();
}

void Editor::remove_functions(FunctionRef<bool(const FunctionProto&)> goes) {
  edits_ += std::erase_if(functions_, [&](const FunctionProto* function) { return goes(*function); });
  callable_.clear();
  for (const FunctionProto* function : functions_) callable_.insert(callable_name(function->domain, function->name));
}

void Editor::set_inputs(ScopeId scope, std::vector<Port> inputs) {
  for (const Port& port : inputs) {
    EditedValue& value = values_[port.value];
    if (value.is_input) continue;
    value.initializer = nullptr;
    value.sparse_initializer = nullptr;
    if (value.producer == kAbsent) continue;
    // Its producer may still be needed for another output, and must then write this one too.
    const ValueId unread = released_.emplace_back(add_value(scope, value.name, "unread"));
    values_[unread].producer = std::exchange(value.producer, kAbsent);
    std::ranges::replace(nodes_[values_[unread].producer].outputs, port.value, unread);
  }
  for (const Port& port : scopes_[scope].inputs) values_[port.value].is_input = false;
  for (const Port& port : inputs) values_[port.value].is_input = true;
  scopes_[scope].inputs = std::move(inputs);
  ++edits_;
  sweep();
}

void Editor::set_outputs(std::vector<Port> outputs) {
  for (const Port& port : outputs) ++values_[port.value].listings;
  for (const Port& port : std::exchange(scopes_[kMainScope].outputs, std::move(outputs)))
    --values_[port.value].listings;
  ++edits_;
}

void Editor::detach(ValueId value) {
  std::ranges::replace(nodes_[std::exchange(values_[value].producer, kAbsent)].outputs, value, kAbsent);
}

void Editor::link_inputs(EditedNode& node) {
  node.places.resize(node.inputs.size());
  for (int32_t i = 0; i < std::ssize(node.inputs); ++i) {
    if (!node.has_input(i)) continue;
    std::vector<EditedValue::Read>& reads = values_[node.inputs[i]].reads;
    node.places[i] = static_cast<int32_t>(reads.size());
    reads.push_back({node.id, i});
  }
}

void Editor::unlink_inputs(EditedNode& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.has_input(i)) continue;
    std::vector<EditedValue::Read>& reads = values_[node.inputs[i]].reads;
    const EditedValue::Read last = reads[node.places[i]] = reads.back();
    nodes_[last.node].places[last.input] = node.places[i];
    reads.pop_back();
    released_.push_back(node.inputs[i]);
  }
}

void Editor::move_reads(ValueId from, ValueId to) {
  std::vector<EditedValue::Read>& reads = values_[to].reads;
  for (const EditedValue::Read read : std::exchange(values_[from].reads, {})) {
    nodes_[read.node].inputs[read.input] = to;
    nodes_[read.node].places[read.input] = static_cast<int32_t>(reads.size());
    reads.push_back(read);
  }
}

void Editor::remove(EditedNode& node) {
  node.removed = true;
  ++edits_;
  ++removals_;
  unlink_inputs(node);
  for (const ValueId output : node.outputs) {
    if (output != kAbsent) values_[output].producer = kAbsent;
  }
  for (const Attribute& attribute : node.attributes) {
    if (attribute.subgraph == kAbsent) continue;
    EditedScope& scope = scopes_[attribute.subgraph];
    for (const Port& port : std::exchange(scope.outputs, {})) --values_[released_.emplace_back(port.value)].listings;
    for (const NodeId id : scope.nodes) {
      if (!nodes_[id].removed) remove(nodes_[id]);
    }
    released_.insert(released_.end(), scope.initializers.begin(), scope.initializers.end());
  }
}

// On a list of its own, since a chain may be very long.
void Editor::sweep(std::vector<NodeId>* origins) {
  while (!released_.empty()) {
    const ValueId id = released_.back();
    released_.pop_back();
    EditedValue& value = values_[id];
    if (is_read(id) || value.is_input) continue;
    if (value.is_initializer()) {
      value.initializer = nullptr;
      value.sparse_initializer = nullptr;
      value.made = nullptr;
      value.fact = {};
      ++edits_;
      ++removals_;
    }
    if (value.producer == kAbsent) continue;
    EditedNode& node = nodes_[value.producer];
    if (std::ranges::any_of(node.outputs, [&](ValueId output) { return is_read(output); })) continue;
    remove(node);
    if (origins != nullptr && !node.is("Constant")) join_origins(*origins, node);
  }
}

}  // namespace onnxscope
