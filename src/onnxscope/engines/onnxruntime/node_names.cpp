#include "onnxscope/engines/onnxruntime/node_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "onnxscope/base/text.h"
#include "onnxscope/base/unicode.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

bool is_traceable(std::string_view name) {
  if (name.empty()) return false;
  for (Character next; !name.empty(); name.remove_prefix(next.bytes.size())) {
    next = first_character(name);
    if (!next.code || next.code < U' ' || next.code == U'"' || next.code == U'\\') return false;
  }
  return true;
}

// Constant nodes become initializers, and never run.
void collect_running_nodes(Repeated<NodeProto>& nodes, std::vector<NodeProto*>& found) {
  for (NodeProto& node : nodes) {
    if (node.op_type != "Constant") found.push_back(&node);
    for (AttributeProto& attribute : node.attribute) {
      if (attribute.g) collect_running_nodes(attribute.g.edit().node, found);
      for (GraphProto& graph : attribute.graphs) collect_running_nodes(graph.node, found);
    }
  }
}

}  // namespace

std::shared_ptr<const Graph> with_traceable_names(const std::shared_ptr<const Graph>& graph) {
  auto model = std::make_shared<ModelProto>(graph->model());
  std::vector<NodeProto*> nodes;
  collect_running_nodes(model->graph.edit().node, nodes);
  for (FunctionProto& function : model->functions) collect_running_nodes(function.node, nodes);

  std::unordered_set<std::string> taken;
  std::erase_if(nodes,
                [&](const NodeProto* node) { return is_traceable(node->name) && taken.insert(node->name).second; });
  if (nodes.empty()) return graph;
  size_t serial = 0;
  for (NodeProto* node : nodes) {
    do {
      node->name = fmt::format("{}_n{}", identifier_from(node->op_type), serial++);
    } while (!taken.insert(node->name).second);
  }
  return std::make_shared<const Graph>(std::move(model));
}

std::shared_ptr<const Graph> as_named_in(const Timeline& timeline, const std::shared_ptr<const Graph>& graph) {
  std::unordered_set<std::string_view> may_be_ours;
  for (const Timeline::Kernel& kernel : timeline.kernels) {
    if (contains_any(kernel.name, {"_n"})) may_be_ours.insert(kernel.name);
  }
  if (may_be_ours.empty()) return graph;
  const std::shared_ptr<const Graph> renamed = with_traceable_names(graph);
  const auto is_shown = [&](const Node& node) {
    return node.name != graph->node(node.id).name && may_be_ours.contains(node.name);
  };
  return std::ranges::any_of(renamed->nodes(), is_shown) ? renamed : graph;
}

}  // namespace onnxscope
