#include "onnxscope/rewrite/compose/renaming.h"

#include <set>
#include <utility>

namespace onnxscope {
namespace {

void for_each_subgraph_in(Repeated<NodeProto>& nodes, FunctionRef<void(GraphProto&)> use) {
  for (NodeProto& node : nodes) {
    for (AttributeProto& attribute : node.attribute) {
      if (attribute.g) for_each_graph_in(attribute.g.edit(), use);
      for (GraphProto& graph : attribute.graphs) for_each_graph_in(graph, use);
    }
  }
}

void choose_prefixed_names(const GraphProto& graph, const Prefixing& which, NewNames& names) {
  const auto choose = [&](bool wanted, const std::string& name) {
    if (wanted && !name.empty()) names[name] = which.prefix + name;
  };
  std::set<std::string_view> outputs;
  for (const ValueInfoProto& output : graph.output) {
    outputs.insert(output.name);
    choose(which.outputs, output.name);
  }
  for (const NodeProto& node : graph.node) {
    for (const std::string& output : node.output) choose(which.edges && !outputs.contains(output), output);
  }
  for (const ValueInfoProto& input : graph.input) choose(which.inputs, input.name);
  for (const ValueInfoProto& info : graph.value_info) choose(which.value_infos, info.name);
  for (const TensorProto& tensor : graph.initializer) choose(which.initializers, tensor.name);
  for (const SparseTensorProto& sparse : graph.sparse_initializer) {
    choose(which.initializers, sparse.values->name);
    choose(which.initializers, sparse.indices->name);
  }
}

void prefix_functions(ModelProto& model, const std::string& prefix) {
  std::set<std::pair<std::string, std::string>> defined;
  for (FunctionProto& function : model.functions) {
    defined.emplace(function.domain, function.name);
    function.name.insert(0, prefix);
  }
  const auto prefix_calls = [&](Repeated<NodeProto>& nodes) {
    for (NodeProto& node : nodes) {
      if (defined.contains({node.domain, node.op_type})) node.op_type.insert(0, prefix);
    }
  };
  const auto in_graph = [&](GraphProto& graph) { prefix_calls(graph.node); };
  for_each_graph_in(model.graph.edit(), in_graph);
  for (FunctionProto& function : model.functions) {
    prefix_calls(function.node);
    for_each_subgraph_in(function.node, in_graph);
  }
}

}  // namespace

void for_each_graph_in(GraphProto& graph, FunctionRef<void(GraphProto&)> use) {
  use(graph);
  for_each_subgraph_in(graph.node, use);
}

void rename_values(GraphProto& graph, const NewNames& names) {
  const auto rename = [&](std::string& name) {
    if (const auto found = names.find(name); found != names.end()) name = found->second;
  };
  for_each_graph_in(graph, [&](GraphProto& each) {
    for (NodeProto& node : each.node) {
      for (std::string& name : node.input) rename(name);
      for (std::string& name : node.output) rename(name);
    }
    for (Repeated<ValueInfoProto>* values : {&each.input, &each.output, &each.value_info}) {
      for (ValueInfoProto& value : *values) rename(value.name);
    }
    for (TensorProto& tensor : each.initializer) rename(tensor.name);
    for (SparseTensorProto& sparse : each.sparse_initializer) {
      if (sparse.values) rename(sparse.values.edit().name);
      if (sparse.indices) rename(sparse.indices.edit().name);
    }
    for (TensorAnnotation& annotation : each.quantization_annotation) {
      rename(annotation.tensor_name);
      for (StringStringEntryProto& entry : annotation.quant_parameter_tensor_names) rename(entry.value);
    }
  });
}

void add_prefix(GraphProto& graph, const Prefixing& which, NewNames& names) {
  for_each_graph_in(graph, [&](GraphProto& each) {
    choose_prefixed_names(each, which, names);
    for (NodeProto& node : each.node) {
      if (which.nodes && !node.name.empty()) node.name.insert(0, which.prefix);
    }
  });
  rename_values(graph, names);
}

void add_prefix(ModelProto& model, const Prefixing& which) {
  NewNames names;
  add_prefix(model.graph.edit(), which, names);
  if (which.functions) prefix_functions(model, which.prefix);
}

}  // namespace onnxscope
