#include "onnxscope/graph/graph_builder.h"

#include <algorithm>
#include <unordered_set>

#include "onnxscope/base/error.h"
#include "onnxscope/base/large_vector.h"
#include "onnxscope/base/limits.h"

namespace onnxscope {
namespace {

std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

size_t output_count(const Repeated<NodeProto>& nodes) {
  size_t count = 0;
  for (const NodeProto& node : nodes) count += node.output.size();
  return count;
}

const Attribute* attribute_named(const std::vector<Attribute>& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

int64_t expansion_of(const Repeated<NodeProto>& nodes) {
  int64_t size = 0;
  for (const NodeProto& node : nodes) {
    size += 1 + std::ssize(node.input) / 8 + std::ssize(node.output) / 8 + std::ssize(node.attribute) / 8;
  }
  return size;
}

[[noreturn]] void refuse_expansion() {
  fail(ErrorKind::kLimit, "local functions expand past the limit of {} nodes, or of {} MiB of names and attributes",
       limits::kInlinedNodes, limits::kInlinedBytes >> 20);
}

constexpr size_t kEntryBytes = 64;  // roughly, of a name or a value in the tables of one call

size_t bytes_of_strings(const std::vector<std::string>& strings) {
  size_t bytes = 0;
  for (const std::string& text : strings) bytes += sizeof(std::string) + text.size();
  return bytes;
}

// What each reader decodes for itself. Raw data is shared, so a function's weights do not count.
size_t decoded_bytes(const TensorProto& tensor) {
  const size_t numbers = tensor.int32_data.size() + tensor.int64_data.size() + tensor.uint64_data.size();
  return numbers * sizeof(int64_t) + bytes_of_strings(tensor.string_data);
}

size_t decoded_bytes(const AttributeProto& attribute) {
  size_t bytes = attribute.s.size() + attribute.ints.size() * sizeof(int64_t) +
                 attribute.floats.size() * sizeof(float) + bytes_of_strings(attribute.strings);
  if (attribute.t) bytes += decoded_bytes(*attribute.t);
  if (!attribute.g) return bytes;
  const GraphProto& graph = *attribute.g;
  for (const TensorProto& tensor : graph.initializer) bytes += kEntryBytes + decoded_bytes(tensor);
  return bytes + kEntryBytes * (graph.input.size() + graph.output.size() + graph.value_info.size() +
                                graph.sparse_initializer.size());
}

}  // namespace

GraphBuilder::GraphBuilder(Graph& graph) : graph_(graph) {
  for (const FunctionProto& function : graph.model().functions) {
    functions_[{plain_domain(function.domain), function.name, function.overload}] = &function;
  }
}

void GraphBuilder::build() {
  require(static_cast<bool>(graph_.model().graph), "the model has no graph");
  const GraphProto& main = *graph_.model().graph;
  reserve_large(graph_.nodes_, main.node.size());
  reserve_large(graph_.values_, main.input.size() + main.initializer.size() + output_count(main.node));
  graph_.scopes_.push_back({.proto = &main});
  add_graph(kMainScope, nullptr);
  for (; !pending_.empty(); pending_.pop_front()) add_graph(pending_.front().scope, pending_.front().enclosing);
  for (Node& node : graph_.nodes_) {
    std::ranges::sort(node.captured);
    node.captured.erase(std::unique(node.captured.begin(), node.captured.end()), node.captured.end());
  }
}

GraphBuilder::Frame& GraphBuilder::open_frame(Frame frame) {
  if (frame.depth > limits::kGraphDepth) {
    fail(ErrorKind::kLimit, "subgraphs and function calls nest deeper than the limit of {}{}", limits::kGraphDepth,
         frame.function ? fmt::format(": does the function '{}' call itself?", frame.function->name) : "");
  }
  return frames_.emplace_back(std::move(frame));
}

void GraphBuilder::add_graph(ScopeId scope, const Frame* enclosing) {
  const GraphProto& proto = *graph_.scopes_[scope].proto;
  NameTable names(proto.input.size() + proto.initializer.size() + proto.sparse_initializer.size() +
                  output_count(proto.node));
  Frame& frame = enclosing == nullptr ? open_frame({std::move(names)})
                                      : open_frame({std::move(names), enclosing, scope, enclosing->depth + 1,
                                                    enclosing->function, enclosing->prefix, enclosing->arguments});
  const auto add_initializer = [&](std::string_view name) -> Value& {
    return graph_.values_[graph_.scopes_[scope].initializers.emplace_back(define(name, frame))];
  };
  for (const TensorProto& tensor : proto.initializer) add_initializer(tensor.name).initializer = &tensor;
  for (const SparseTensorProto& tensor : proto.sparse_initializer) {
    add_initializer(tensor.values->name).sparse_initializer = &tensor;
  }
  std::unordered_set<ValueId> listed;
  for (const ValueInfoProto& input : proto.input) {
    const ValueId* known = frame.names.find(input.name);
    // An input that is listed again goes to define(), which refuses it.
    const bool defaulted = known != nullptr && graph_.values_[*known].is_initializer() && listed.insert(*known).second;
    const ValueId id = defaulted ? *known : define(input.name, frame);
    (defaulted ? graph_.scopes_[scope].defaulted : graph_.scopes_[scope].inputs).push_back(id);
    if (input.type) graph_.values_[id].declared = &*input.type;
  }
  add_nodes(proto.node, proto.value_info, frame);
  for (const ValueInfoProto& output : proto.output) {
    const ValueId id = look_up(output.name, frame);
    require(id != kAbsent, "nothing produces the output '{}' of the graph '{}'", output.name, proto.name);
    Value& value = graph_.values_[id];
    value.is_output = true;
    if (output.type && value.scope == scope && value.producer != kAbsent) value.declared = &*output.type;
    graph_.scopes_[scope].outputs.push_back(id);
  }
}

// Every output is defined before any input is looked up, since a file's nodes need not be in order.
void GraphBuilder::add_nodes(const Repeated<NodeProto>& nodes, const Repeated<ValueInfoProto>& declared, Frame& frame) {
  if (frame.function != nullptr) inlined_ += 1 + expansion_of(nodes);
  if (inlined_ > limits::kInlinedNodes) refuse_expansion();
  std::vector<ValueId> outputs;
  const auto expect_ahead = [&](size_t position, std::vector<std::string> NodeProto::*names) {
    constexpr size_t kAhead = 8;
    if (position + kAhead >= nodes.size()) return;
    for (const std::string& name : nodes[position + kAhead].*names) frame.names.expect(name);
  };
  for (size_t position = 0; position < nodes.size(); ++position) {
    expect_ahead(position, &NodeProto::output);
    for (const std::string& name : nodes[position].output) {
      const ValueId* bound = frame.function != nullptr ? frame.names.find(name) : nullptr;
      outputs.push_back(name.empty() ? kAbsent : bound != nullptr ? *bound : define(name, frame));
    }
  }
  for (const ValueInfoProto& info : declared) {
    const ValueId* id = frame.names.find(info.name);
    if (id != nullptr && *id != kAbsent && info.type && graph_.values_[*id].declared == nullptr) {
      graph_.values_[*id].declared = &*info.type;
    }
  }
  auto next_output = outputs.begin();
  for (size_t position = 0; position < nodes.size(); ++position) {
    expect_ahead(position, &NodeProto::input);
    const NodeProto& proto = nodes[position];
    Node node = resolve(proto, frame);
    node.outputs.assign(next_output, next_output + std::ssize(proto.output));
    next_output += std::ssize(proto.output);
    const auto function = functions_.find({node.domain, node.op_type, proto.overload});
    if (function != functions_.end()) {
      inline_call(node, *function->second, frame);
    } else {
      add_node(std::move(node), frame);
    }
  }
}

Node GraphBuilder::resolve(const NodeProto& proto, const Frame& frame) {
  const std::string_view domain = plain_domain(proto.domain);
  Node node{.id = static_cast<NodeId>(graph_.nodes_.size()),
            .scope = frame.scope,
            .name = prefixed(frame.prefix, proto.name.empty() && frame.function ? proto.op_type : proto.name),
            .op_type = proto.op_type,
            .domain = domain,
            .opset = opset_of(domain, frame),
            .proto = &proto};
  if (frame.function != nullptr) node.function = frame.function->name;
  node.inputs.reserve(proto.input.size());
  for (const std::string& name : proto.input) {
    const ValueId id = name.empty() ? kAbsent : look_up(name, frame);
    const auto is_parameter = [&] { return frame.function && std::ranges::count(frame.function->input, name) > 0; };
    if (id == kAbsent && !name.empty() && !is_parameter()) {
      fail("{}: nothing produces its input '{}'", describe(node), name);
    }
    node.inputs.push_back(id);
  }
  for (const AttributeProto& attribute : proto.attribute) {
    if (attribute.ref_attr_name.empty()) {
      node.attributes.push_back({attribute.name, &attribute});
    } else if (const Attribute* argument = attribute_named(frame.arguments, attribute.ref_attr_name)) {
      node.attributes.push_back({attribute.name, argument->proto});
    }
  }
  return node;
}

void GraphBuilder::add_node(Node node, const Frame& frame) {
  node.id = static_cast<NodeId>(graph_.nodes_.size());
  if (frame.function != nullptr) count_inlined(node);
  for (const ValueId output : node.outputs) {
    if (output == kAbsent) continue;
    Value& value = graph_.values_[output];
    if (value.producer != kAbsent || value.is_initializer()) fail("the value '{}' is defined twice", value.name);
    value.producer = node.id;
  }
  for (Attribute& attribute : node.attributes) {
    if (!attribute.proto->g) continue;
    attribute.subgraph = static_cast<ScopeId>(graph_.scopes_.size());
    graph_.scopes_.push_back({.owner = node.id, .proto = &*attribute.proto->g});
    pending_.push_back({attribute.subgraph, &frame});
  }
  graph_.scopes_[frame.scope].nodes.push_back(node.id);
  graph_.nodes_.push_back(std::move(node));
}

void GraphBuilder::inline_call(const Node& call, const FunctionProto& function, const Frame& caller) {
  if (call.inputs.size() > function.input.size() || call.outputs.size() > function.output.size()) {
    fail("{}: it has {} inputs and {} outputs, but its function has {} and {}", describe(call), call.inputs.size(),
         call.outputs.size(), function.input.size(), function.output.size());
  }
  const std::string_view prefix =
      call.proto->name.empty()
          ? graph_.made_names_.emplace_back(fmt::format("{}{}{}_{}", caller.prefix, caller.prefix.empty() ? "" : "/",
                                                        function.name, calls_[function.name]++))
          : call.name;
  count_inlined_bytes(prefix.size() + kEntryBytes * (function.input.size() + function.output.size() +
                                                     function.attribute_proto.size() + function.value_info.size()));
  Frame& frame = open_frame({NameTable(function.input.size() + function.output.size() + output_count(function.node)),
                             nullptr, caller.scope, caller.depth + 1, &function, prefix, call.attributes});
  for (const AttributeProto& fallback : function.attribute_proto) frame.arguments.push_back({fallback.name, &fallback});
  for (size_t i = 0; i < function.input.size(); ++i) {
    require(!function.input[i].empty(), "an input of the function '{}' has no name", function.name);
    frame.names.insert(function.input[i], call.has_input(i) ? call.inputs[i] : kAbsent);
  }
  // An output takes the caller's value, unless it is an input or an earlier output: that takes an Identity.
  std::vector<size_t> forwarded;
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    require(!function.output[i].empty(), "an output of the function '{}' has no name", function.name);
    if (call.has_output(i) && !frame.names.insert(function.output[i], call.outputs[i])) forwarded.push_back(i);
  }
  for (const NodeProto& node : function.node) {
    for (const std::string& output : node.output) {
      require(std::ranges::count(function.input, output) == 0, "the function '{}' redefines its input '{}'",
              function.name, output);
    }
  }
  add_nodes(function.node, function.value_info, frame);
  for (const size_t i : forwarded) {
    const ValueId source = *frame.names.find(function.output[i]);
    if (source == kAbsent) continue;
    add_node({.scope = caller.scope,
              .name = prefixed(prefix, "Identity"),
              .op_type = "Identity",
              .opset = opset_of("", frame),
              .inputs = {source},
              .outputs = {call.outputs[i]},
              .function = function.name},
             frame);
  }
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    if (call.has_output(i) && graph_.values_[call.outputs[i]].producer == kAbsent) {
      fail("{}: nothing in its function produces '{}'", describe(call), function.output[i]);
    }
  }
}

ValueId GraphBuilder::define(std::string_view name, Frame& frame) {
  const auto id = static_cast<ValueId>(graph_.values_.size());
  require(!name.empty(), "an input or initializer has no name");
  require(frame.names.insert(name, id), "the value '{}' is defined twice", name);
  graph_.values_.push_back({.name = prefixed(frame.prefix, name), .scope = frame.scope});
  return id;
}

ValueId GraphBuilder::look_up(std::string_view name, const Frame& frame) {
  for (const Frame* outer = &frame; outer != nullptr; outer = outer->enclosing) {
    if (const ValueId* id = outer->names.find(name)) {
      if (*id != kAbsent) capture(*id, frame.scope);
      return *id;
    }
  }
  return kAbsent;
}

void GraphBuilder::capture(ValueId value, ScopeId reader) {
  while (reader != graph_.values_[value].scope) {
    Node& owner = graph_.nodes_[graph_.scopes_[reader].owner];
    owner.captured.push_back(value);
    reader = owner.scope;
  }
}

int GraphBuilder::opset_of(std::string_view domain, const Frame& frame) const {
  const auto find_in = [&](const Repeated<OperatorSetIdProto>& imports) {
    std::optional<int64_t> highest;  // a domain may be imported twice
    for (const OperatorSetIdProto& opset : imports) {
      if (plain_domain(opset.domain) == domain) highest = std::max(highest.value_or(0), opset.version);
    }
    return highest ? static_cast<int>(std::min<int64_t>(*highest, 1000)) : kUnstatedOpset;
  };
  const int own = frame.function != nullptr ? find_in(frame.function->opset_import) : kUnstatedOpset;
  return own != kUnstatedOpset ? own : find_in(graph_.model().opset_import);
}

std::string_view GraphBuilder::prefixed(std::string_view prefix, std::string_view name) {
  if (prefix.empty()) return name;
  count_inlined_bytes(prefix.size() + name.size());
  return graph_.made_names_.emplace_back(fmt::format("{}/{}", prefix, name));
}

// The graph only refers to these, but reports and kernels take a copy for each node.
void GraphBuilder::count_inlined(const Node& node) {
  size_t bytes = node.op_type.size() + node.domain.size();
  for (const ValueId input : node.inputs) bytes += input == kAbsent ? 0 : graph_.values_[input].name.size();
  for (const Attribute& attribute : node.attributes) bytes += decoded_bytes(*attribute.proto);
  if (node.proto != nullptr) {
    for (const StringStringEntryProto& entry : node.proto->metadata_props) bytes += 1 + entry.value.size();
  }
  count_inlined_bytes(bytes);
}

void GraphBuilder::count_inlined_bytes(size_t bytes) {
  inlined_bytes_ += static_cast<int64_t>(bytes);
  if (inlined_bytes_ > limits::kInlinedBytes) refuse_expansion();
}

}  // namespace onnxscope
