#include "onnxscope/rewrite/compose/unsqueezing.h"

#include <algorithm>
#include <set>

#include "onnxscope/base/error.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/rewrite/compose/renaming.h"

namespace onnxscope {
namespace {

constexpr int64_t kFirstOpsetWithAxesAsInput = 13;

void insert_dimension(TypeProto& type, int64_t axis) {
  if (!type.tensor_type->shape) return;
  std::vector<MessagePtr>& dims = type.tensor_type.edit().shape.edit().dim.pointers;
  const auto one = std::make_shared<TensorShapeProto::Dimension>();
  one->dim_value = 1;
  dims.insert(dims.begin() + normalize_axis(axis, std::ssize(dims) + 1), one);
}

NodeProto& add_standard_node(GraphProto& graph, std::string_view op_type, const std::string& output) {
  NodeProto& node = graph.node.add();
  node.op_type = op_type;
  node.output = {output};
  return node;
}

void add_axes_constant(GraphProto& graph, const std::string& name, int64_t axis) {
  AttributeProto& value = add_standard_node(graph, "Constant", name).attribute.add();
  value.name = "value";
  value.type = AttributeType::kTensor;
  value.t.edit().data_type = static_cast<int32_t>(DataType::kInt64);
  value.t.edit().dims = {1};
  value.t.edit().int64_data = {axis};
}

}  // namespace

void unsqueeze_outputs(GraphProto& graph, int64_t axis, int64_t opset) {
  Repeated<ValueInfoProto> outputs = graph.output;
  std::set<std::string> taken;
  for_each_graph_in(graph, [&](const GraphProto& each) {
    for (const NodeProto& node : each.node) taken.insert(node.output.begin(), node.output.end());
  });
  const auto unused = [&](std::string name) {
    while (!taken.insert(name).second) name += '_';
    return name;
  };
  NewNames narrower;
  for (ValueInfoProto& output : outputs) {
    require(std::ranges::count(graph.input, output.name, &ValueInfoProto::name) == 0,
            "the output '{}' is an input too, so it cannot change its shape", output.name);
    insert_dimension(output.type.edit(), axis);
    narrower[output.name] = unused(fmt::format("{}_collapsed_dim_{}", output.name, axis));
  }
  rename_values(graph, narrower);
  graph.output = std::move(outputs);

  const std::string axes = unused(graph.name + "_expanded_axes");
  if (opset >= kFirstOpsetWithAxesAsInput) add_axes_constant(graph, axes, axis);
  for (const auto& [output, source] : narrower) {
    NodeProto& node = add_standard_node(graph, "Unsqueeze", output);
    node.input = {source, axes};
    if (opset >= kFirstOpsetWithAxesAsInput) continue;
    node.input.pop_back();
    AttributeProto& attribute = node.attribute.add();
    attribute.name = "axes";
    attribute.type = AttributeType::kInts;
    attribute.ints = {axis};
  }
}

}  // namespace onnxscope
