#include "onnxscope/profile/matching/optimized_nodes.h"

#include <fmt/format.h>

#include <deque>
#include <map>
#include <string_view>
#include <tuple>

namespace onnxscope {

std::vector<NodeId> find_optimized_nodes(const Timeline& timeline, const Graph& optimized) {
  // By holder, operator and name. The saved order is that of execution, which tells unnamed nodes apart.
  std::map<std::tuple<NodeId, std::string_view, std::string_view>, std::deque<NodeId>> waiting;
  for (const Node& node : optimized.nodes()) {
    waiting[{optimized.scope(node.scope).owner, node.op_type, node.name}].push_back(node.id);
  }
  std::vector<NodeId> nodes;
  for (const Timeline::Kernel& kernel : timeline.kernels) {
    const NodeId holder = kernel.owner == Timeline::kNone ? kAbsent : nodes[kernel.owner];
    NodeId& node = nodes.emplace_back(kAbsent);
    if (kernel.owner != Timeline::kNone && holder == kAbsent) continue;
    auto found = waiting.find({holder, kernel.op_type, kernel.name});
    if (found == waiting.end() && kernel.name == fmt::format("{}_{}", kernel.op_type, kernel.index)) {
      found = waiting.find({holder, kernel.op_type, ""});
    }
    if (found == waiting.end() || found->second.empty()) continue;
    std::deque<NodeId>& alike = found->second;
    const bool in_both_branches = optimized.node(alike.front()).scope != optimized.node(alike.back()).scope;
    if (in_both_branches) continue;
    node = alike.front();
    alike.pop_front();
  }
  return nodes;
}

}  // namespace onnxscope
