#include "onnxscope/measure/line_up.h"

#include <numeric>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace onnxscope {
namespace {

using LineUpKeys = std::vector<std::vector<std::string>>;  // of each item

// Items that share a key, directly or through others, end up together.
std::vector<Counterparts> join_by_keys(const LineUpKeys& before, const LineUpKeys& after) {
  std::vector<size_t> parents(before.size() + after.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](size_t item) {
    while (parents[item] != item) item = parents[item] = parents[parents[item]];
    return item;
  };
  std::unordered_map<std::string_view, size_t> first_with;
  for (size_t item = 0; item < parents.size(); ++item) {
    for (const std::string& key : item < before.size() ? before[item] : after[item - before.size()]) {
      const size_t other = root(first_with.try_emplace(key, item).first->second);
      parents[root(item)] = other;
    }
  }
  std::vector<Counterparts> groups;
  std::unordered_map<size_t, size_t> group_of;
  for (size_t item = 0; item < parents.size(); ++item) {
    const auto [entry, is_new] = group_of.try_emplace(root(item), groups.size());
    Counterparts& group = is_new ? groups.emplace_back() : groups[entry->second];
    if (item < before.size()) {
      group.before.push_back(static_cast<int64_t>(item));
    } else {
      group.after.push_back(static_cast<int64_t>(item - before.size()));
    }
  }
  return groups;
}

LineUpKeys keys_of_nodes(const Report& report) {
  std::unordered_map<std::string_view, int> uses;
  for (const Report::Node& node : report.nodes) ++uses[node.name];
  LineUpKeys keys;
  for (const Report::Node& node : report.nodes) {
    const bool by_name = node.outputs.empty() || (!node.name.empty() && uses[node.name] == 1);
    keys.push_back({by_name ? "node " + node.name : "output " + node.outputs[0].name});
  }
  return keys;
}

// A tool that replaces a node, as a quantiser does, gives the new ones other names but keeps that of the result. Nodes
// that have a namesake are left alone, since exporters number tensors anew after any change.
void add_tensor_keys(LineUpKeys& keys, const Report& report, const LineUpKeys& others) {
  std::unordered_set<std::string_view> namesakes;
  for (const std::vector<std::string>& other : others) namesakes.insert(other[0]);
  for (const Report::Node& node : report.nodes) {
    if (namesakes.contains(keys[node.id][0])) continue;
    for (const Report::Value& output : node.outputs) keys[node.id].push_back("output " + output.name);
  }
}

// Without `node_keys`, by the kernels' own names.
LineUpKeys keys_of_kernels(const Report& report, const LineUpKeys& node_keys) {
  LineUpKeys keys;
  for (const Report::Kernel& kernel : report.kernels) {
    std::vector<std::string>& own = keys.emplace_back();
    for (const int64_t node : kernel.nodes) {
      if (node >= 0 && node < std::ssize(node_keys))
        own.insert(own.end(), node_keys[node].begin(), node_keys[node].end());
    }
    if (!own.empty()) continue;
    // The names of added kernels hold counters, which any change to the model shifts.
    own.push_back(kernel.role == KernelRole::kLayout && !node_keys.empty() ? "added " + kernel.op_type
                                                                           : "kernel " + kernel.name);
  }
  return keys;
}

}  // namespace

std::vector<Counterparts> line_up_kernels(const Report& before, const Report& after) {
  LineUpKeys old_nodes, new_nodes;
  if (!before.nodes.empty() && !after.nodes.empty()) {
    old_nodes = keys_of_nodes(before);
    new_nodes = keys_of_nodes(after);
    add_tensor_keys(old_nodes, before, new_nodes);
    add_tensor_keys(new_nodes, after, old_nodes);
  }
  return join_by_keys(keys_of_kernels(before, old_nodes), keys_of_kernels(after, new_nodes));
}

std::vector<Counterparts> line_up_nodes(const Report& before, const Report& after) {
  return join_by_keys(keys_of_nodes(before), keys_of_nodes(after));
}

}  // namespace onnxscope
