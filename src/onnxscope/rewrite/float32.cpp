#include "onnxscope/rewrite/float32.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/format/stored_tensors.h"
#include "onnxscope/format/tensor_data.h"
#include "onnxscope/graph/graph.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/rewrite/rewrite.h"

namespace onnxscope {
namespace {

constexpr auto kHalf = static_cast<int32_t>(DataType::kFloat16), kSingle = static_cast<int32_t>(DataType::kFloat32);

using Renaming = std::map<std::string, std::string>;

// Returns whether it held float16.
bool widen_type(TypeProto& type) {
  if (type.sequence_type) return widen_type(type.sequence_type.edit().elem_type.edit());
  if (type.optional_type) return widen_type(type.optional_type.edit().elem_type.edit());
  if (type.tensor_type->elem_type != kHalf) return false;
  type.tensor_type.edit().elem_type = kSingle;
  return true;
}

void widen_infos(Repeated<ValueInfoProto>& infos) {
  for (ValueInfoProto& info : infos) {
    if (info.type) widen_type(info.type.edit());
  }
}

bool names_a_type(const AttributeProto& attribute) {
  const std::string& name = attribute.name;
  return name == "to" || name == "output_datatype" || name == "stash_type" || name.ends_with("dtype") ||
         name.ends_with("precision");
}

void widen_nodes(GraphProto& graph, const Renaming& renaming) {
  const auto rename = [&](std::string& name) {
    if (renaming.contains(name)) name = renaming.at(name);
  };
  widen_infos(graph.value_info);
  for (NodeProto& node : graph.node) {
    if (node.op_type == "BitCast") unsupported("the node '{}' reads a tensor's bits, which would change", node.name);
    std::ranges::for_each(node.input, rename);
    std::ranges::for_each(node.output, rename);
    for (AttributeProto& attribute : node.attribute) {
      if (attribute.i == kHalf && names_a_type(attribute)) attribute.i = kSingle;
      if (attribute.tp) widen_type(attribute.tp.edit());
      if (!attribute.g) continue;
      GraphProto& body = attribute.g.edit();
      widen_infos(body.input);
      widen_infos(body.output);
      for (ValueInfoProto& output : body.output) rename(output.name);
      widen_nodes(body, renaming);
    }
  }
}

MessagePtr cast_node(const std::string& from, const std::string& to, int32_t type) {
  auto node = std::make_shared<NodeProto>();
  node->op_type = "Cast";
  node->input = {from};
  node->output = {to};
  AttributeProto& attribute = node->attribute.add();
  attribute.name = "to";
  attribute.type = AttributeType::kInt;
  attribute.i = type;
  return node;
}

// For each input and output in float16, a new name for its float32 form.
Renaming inner_names(const Graph& graph) {
  std::set<std::string, std::less<>> taken;
  for (const Value& value : graph.values()) taken.emplace(value.name);
  Renaming renaming;
  for (const auto* ports : {&graph.model().graph->input, &graph.model().graph->output}) {
    for (const ValueInfoProto& port : *ports) {
      if (TypeProto type = *port.type; !widen_type(type) || renaming.contains(port.name)) continue;
      if (!port.type->tensor_type) unsupported("'{}' holds float16, and is no plain tensor", port.name);
      std::string name = port.name + "_float32";
      while (!taken.insert(name).second) name += '_';
      renaming[port.name] = name;
    }
  }
  return renaming;
}

}  // namespace

std::shared_ptr<ModelProto> computing_in_float32(std::shared_ptr<const ModelProto> model) {
  const RewriteOptions opening{.passes = std::vector<std::string>{"freeze-initializers"}, .inline_functions = true};
  std::shared_ptr<ModelProto> wide = rewrite(std::move(model), opening).model;
  Renaming renaming = inner_names(Graph(wide));
  for (TensorProto* tensor : stored_tensors(*wide)) {
    if (tensor->data_type != kHalf) continue;
    set_tensor_bytes(*tensor, convert(Tensor::from_proto(*tensor), DataType::kFloat32).bytes());
    tensor->data_type = kSingle;
  }
  GraphProto& graph = wide->graph.edit();
  widen_nodes(graph, renaming);
  for (TensorProto& initializer : graph.initializer) {
    if (renaming.contains(initializer.name)) initializer.name = renaming[initializer.name];
  }
  std::erase_if(graph.value_info.pointers, [&](const MessagePtr& info) {
    return renaming.contains(static_cast<const ValueInfoProto&>(*info).name);
  });
  std::vector<MessagePtr>& nodes = graph.node.pointers;
  for (const ValueInfoProto& input : graph.input) {
    if (const auto entry = renaming.extract(input.name))
      nodes.insert(nodes.begin(), cast_node(entry.key(), entry.mapped(), kSingle));
  }
  for (const auto& [output, inner] : renaming) nodes.push_back(cast_node(inner, output, kHalf));
  return wide;
}

}  // namespace onnxscope
