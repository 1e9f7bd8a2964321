#include "onnxscope/graph/graph.h"

#include <numeric>

#include "onnxscope/base/error.h"
#include "onnxscope/graph/graph_builder.h"

namespace onnxscope {

ScopeId Node::subgraph(std::string_view attribute) const {
  for (const Attribute& candidate : attributes) {
    if (candidate.name == attribute) return candidate.subgraph;
  }
  return kAbsent;
}

std::string label_of(std::string_view name, std::string_view first_output, std::string_view op_type, int64_t id) {
  if (name.empty()) name = first_output;
  return name.empty() ? fmt::format("{}#{}", op_type, id) : std::string(name);
}

std::string label_of(const Graph& graph, const Node& node) {
  return label_of(node.name, node.has_output(0) ? graph.value(node.outputs[0]).name : "", node.op_type, node.id);
}

std::string describe(const Node& node) {
  if (node.name.empty()) return fmt::format("node {} ({})", node.id, node.op_type);
  return fmt::format("node '{}' ({})", node.name, node.op_type);
}

Graph::Graph(std::shared_ptr<const ModelProto> model) : model_(std::move(model)) {
  GraphBuilder(*this).build();
  index_consumers();
  std::vector<uint8_t> visits(nodes_.size());
  for (Scope& scope : scopes_) sort_nodes(scope, visits);
}

void Graph::index_consumers() {
  const auto for_each_use = [&](const auto& visit) {
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      for (const ValueId input : node->inputs) {
        if (input != kAbsent) visit(input, node->id);
      }
      for (const ValueId captured : node->captured) visit(captured, node->id);
    }
  };
  first_consumer_.assign(values_.size() + 1, 0);
  for_each_use([&](ValueId value, NodeId /*node*/) { ++first_consumer_[value]; });
  std::partial_sum(first_consumer_.begin(), first_consumer_.end(), first_consumer_.begin());
  consumers_.resize(first_consumer_.back());
  for_each_use([&](ValueId value, NodeId node) { consumers_[--first_consumer_[value]] = node; });
}

// Depth first, so that a sorted graph keeps its order, and on a stack of its own, since a chain may be very long.
void Graph::sort_nodes(Scope& scope, std::vector<uint8_t>& visits) const {
  enum : uint8_t { kNew, kOpen, kDone };
  std::vector<NodeId> sorted;
  sorted.reserve(scope.nodes.size());
  std::vector<std::pair<NodeId, size_t>> stack;
  for (const NodeId root : scope.nodes) {
    if (visits[root] == kNew) stack.emplace_back(root, 0);
    while (!stack.empty()) {
      const Node& node = nodes_[stack.back().first];
      const size_t next = stack.back().second++;
      visits[node.id] = kOpen;
      if (next == node.inputs.size() + node.captured.size()) {
        visits[node.id] = kDone;
        sorted.push_back(node.id);
        stack.pop_back();
        continue;
      }
      const ValueId needed = next < node.inputs.size() ? node.inputs[next] : node.captured[next - node.inputs.size()];
      if (needed == kAbsent || values_[needed].scope != node.scope || values_[needed].producer == kAbsent) continue;
      const NodeId producer = values_[needed].producer;
      if (visits[producer] == kOpen) {
        fail("{}: the graph has a cycle through its input '{}'", describe(node), values_[needed].name);
      }
      if (visits[producer] == kNew) stack.emplace_back(producer, 0);
    }
  }
  scope.nodes = std::move(sorted);
}

}  // namespace onnxscope
