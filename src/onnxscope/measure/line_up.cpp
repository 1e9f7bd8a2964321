#include "onnxscope/measure/line_up.h"

#include <numeric>
#include <string_view>
#include <unordered_map>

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

LineUpKeys keys_of_kernels(const Report& report, bool through_nodes) {
  const LineUpKeys node_keys = through_nodes ? keys_of_nodes(report) : LineUpKeys();
  LineUpKeys keys;
  for (const Report::Kernel& kernel : report.kernels) {
    std::vector<std::string>& own = keys.emplace_back();
    for (const int64_t node : kernel.nodes) {
      if (node >= 0 && node < std::ssize(node_keys)) own.push_back(node_keys[node][0]);
    }
    if (!own.empty()) continue;
    // The names of added kernels hold counters, which any change to the model shifts.
    own.push_back(kernel.role == KernelRole::kLayout && through_nodes ? "added " + kernel.op_type
                                                                      : "kernel " + kernel.name);
  }
  return keys;
}

}  // namespace

std::vector<Counterparts> line_up_kernels(const Report& before, const Report& after) {
  const bool through_nodes = !before.nodes.empty() && !after.nodes.empty();
  return join_by_keys(keys_of_kernels(before, through_nodes), keys_of_kernels(after, through_nodes));
}

std::vector<Counterparts> line_up_nodes(const Report& before, const Report& after) {
  return join_by_keys(keys_of_nodes(before), keys_of_nodes(after));
}

}  // namespace onnxscope
