#include "onnxscope/measure/line_up.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <string_view>
#include <unordered_map>

#include "onnxscope/report/module_paths.h"

namespace onnxscope {
namespace {

constexpr int64_t kNoItem = -1;

class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  int64_t root(int64_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }

  void join(int64_t item, int64_t other) { parents_[root(item)] = root(other); }

  // The first `before` items are of one report, and the rest of the other.
  std::vector<Counterparts> counterparts(int64_t before) {
    std::vector<Counterparts> groups;
    std::unordered_map<int64_t, size_t> group_of;
    for (int64_t item = 0; item < std::ssize(parents_); ++item) {
      const auto [entry, is_new] = group_of.try_emplace(root(item), groups.size());
      Counterparts& group = is_new ? groups.emplace_back() : groups[entry->second];
      item < before ? group.before.push_back(item) : group.after.push_back(item - before);
    }
    return groups;
  }

 private:
  std::vector<int64_t> parents_;
};

std::string_view without_suffix(std::string_view name, std::string_view suffix) {
  return name.substr(0, name.size() - (name.ends_with(suffix) ? suffix.size() : 0));
}

// The nodes of one report, numbered from `first`.
struct NodeSide {
  const std::vector<Report::Node>& nodes;
  int64_t first;
  std::unordered_map<std::string_view, int64_t> producers;

  NodeSide(const Report& report, int64_t first_item) : nodes(report.nodes), first(first_item) {
    for (const Report::Node& node : nodes) {
      for (const Report::Value& output : node.outputs) producers.emplace(output.name, item_of(node));
    }
    // Where a tensor exists only in integers, that form stands for it.
    for (const Report::Node& node : nodes) {
      for (const Report::Value& output : node.outputs)
        producers.emplace(without_suffix(output.name, "_quantized"), item_of(node));
    }
  }

  int64_t item_of(const Report::Node& node) const { return first + node.id; }

  int64_t producer_of(std::string_view tensor) const {
    const auto found = producers.find(tensor);
    return found == producers.end() ? kNoItem : found->second;
  }
};

// What nodes are paired by. Empty for one that has no such key.
using PairingKey = std::string (*)(const Report::Node&);

std::string module_with_macs(const Report::Node& node) { return node.macs > 0 ? dotted_name(node.module) : ""; }

std::string name_before_quantising(const Report::Node& node) {
  return std::string(without_suffix(node.name, "_quant"));
}

std::string module_and_operator(const Report::Node& node) {
  return node.module.empty() ? "" : dotted_name(node.module) + ' ' + node.op_type;
}

// Exporters number nodes anew after any change, so a name may have passed to another module's.
bool may_be_one_module(const Report::Node& first, const Report::Node& second) {
  if (first.module == second.module) return true;
  const std::string one = dotted_name(first.module) + '.', other = dotted_name(second.module) + '.';
  return one == "." || other == "." || one.starts_with(other) || other.starts_with(one);
}

class NodeAlignment {
 public:
  NodeAlignment(const Report& before, const Report& after)
      : before_(before, 0),
        after_(after, std::ssize(before.nodes)),
        sets_(before.nodes.size() + after.nodes.size()),
        partners_(before.nodes.size() + after.nodes.size(), kNoItem),
        regions_(partners_) {}

  DisjointSets sets() && {
    pair_up(module_with_macs, 1);
    pair_up(name_before_quantising, 1);
    pair_up(module_and_operator, SIZE_MAX);
    anchor_by_weights();
    for (const auto& [tensor, producer] : before_.producers) {
      if (const int64_t other = after_.producer_of(tensor); other != kNoItem) anchor(producer, other);
    }
    grow_regions(before_);
    grow_regions(after_);
    return std::move(sets_);
  }

 private:
  const NodeSide& side_of(int64_t item) const { return item < after_.first ? before_ : after_; }
  const Report::Node& node_at(int64_t item) const { return side_of(item).nodes[item - side_of(item).first]; }

  // It is on both sides, as the same operator.
  bool is_unchanged(int64_t item) const {
    return partners_[item] != kNoItem && node_at(item).op_type == node_at(partners_[item]).op_type;
  }

  // Nodes that are still single pair up in their order, where both sides have equally many with a key, up to `most`.
  void pair_up(PairingKey key_of, size_t most) {
    std::unordered_map<std::string, Counterparts> with_key;
    for (int64_t item = 0; item < std::ssize(partners_); ++item) {
      std::string key = partners_[item] == kNoItem ? key_of(node_at(item)) : "";
      if (!key.empty()) add_to(with_key[std::move(key)], item);
    }
    for (const auto& [key, items] : with_key) {
      if (items.before.size() != items.after.size() || items.before.size() > most) continue;
      for (size_t i = 0; i < items.before.size(); ++i) {
        const int64_t item = items.before[i], other = items.after[i];
        if (!may_be_one_module(node_at(item), node_at(other))) continue;
        partners_[item] = other;
        partners_[other] = item;
        sets_.join(item, other);
      }
    }
  }

  void add_to(Counterparts& items, int64_t item) const {
    (item < after_.first ? items.before : items.after).push_back(item);
  }

  // Only a name with a dot is the model's own, as "embeddings.weight" is. Others are numbered like any tensor.
  void anchor_by_weights() {
    std::unordered_map<std::string_view, Counterparts> users;
    for (int64_t item = 0; item < std::ssize(partners_); ++item) {
      for (const Report::Value& input : node_at(item).inputs) {
        if (input.name.find('.') != std::string::npos && side_of(item).producer_of(input.name) == kNoItem)
          add_to(users[input.name], item);
      }
    }
    for (const auto& [weight, items] : users) {
      if (items.before.size() != 1 || items.after.size() != 1) continue;
      if (!is_unchanged(items.before[0]) && !is_unchanged(items.after[0])) anchor(items.before[0], items.after[0]);
    }
  }

  // Exporters number tensors anew after any change, so the output of an unchanged node proves nothing, except that the
  // node has taken over the one that followed it.
  bool may_share_output(int64_t item, int64_t other) const {
    if (!is_unchanged(item)) return true;
    return std::ranges::any_of(node_at(other).inputs, [&](const Report::Value& input) {
      return side_of(other).producer_of(input.name) == partners_[item];
    });
  }

  void anchor(int64_t item, int64_t other) {
    if (!may_share_output(item, other) || !may_share_output(other, item)) return;
    sets_.join(item, other);
    for (const int64_t end : {item, other}) regions_[end] = is_unchanged(end) ? kNoItem : end;
  }

  void grow_regions(const NodeSide& side) {
    constexpr int64_t kUnused = -2;
    std::vector<int64_t> served(side.nodes.size(), kUnused);  // the region of all of a node's users, or kNoItem
    for (const Report::Node& node : std::views::reverse(side.nodes)) {
      const int64_t item = side.item_of(node);
      if (regions_[item] == kNoItem && !is_unchanged(item) && served[node.id] >= 0) {
        regions_[item] = served[node.id];
        sets_.join(item, regions_[item]);
      }
      for (const Report::Value& input : node.inputs) {
        const int64_t producer = side.producer_of(input.name);
        if (producer == kNoItem) continue;
        int64_t& region = served[producer - side.first];
        const bool agrees =
            region == kUnused || (region >= 0 && regions_[item] >= 0 && sets_.root(region) == sets_.root(item));
        region = agrees ? regions_[item] : kNoItem;
      }
    }
  }

  NodeSide before_, after_;
  DisjointSets sets_;
  std::vector<int64_t> partners_;
  std::vector<int64_t> regions_;  // for each node, the anchored one that it works for
};

// The names of added kernels hold counters, which any change to the model shifts.
std::string key_without_nodes(const Report::Kernel& kernel, bool has_model) {
  return kernel.role == KernelRole::kLayout && has_model ? "added " + kernel.op_type : "kernel " + kernel.name;
}

}  // namespace

std::vector<Counterparts> line_up_kernels(const Report& before, const Report& after) {
  const bool has_models = !before.nodes.empty() && !after.nodes.empty();
  DisjointSets nodes = has_models ? NodeAlignment(before, after).sets() : DisjointSets(0);
  DisjointSets kernels(before.kernels.size() + after.kernels.size());
  std::unordered_map<int64_t, int64_t> first_with_node;
  std::unordered_map<std::string, int64_t> first_with_key;
  int64_t item = 0;
  for (const auto& [report, first_node] : {std::pair(&before, int64_t{0}), {&after, std::ssize(before.nodes)}}) {
    for (const Report::Kernel& kernel : report->kernels) {
      if (!has_models || kernel.nodes.empty()) {
        kernels.join(item, first_with_key.try_emplace(key_without_nodes(kernel, has_models), item).first->second);
      } else {
        for (const int64_t node : kernel.nodes)
          kernels.join(item, first_with_node.try_emplace(nodes.root(first_node + node), item).first->second);
      }
      ++item;
    }
  }
  return kernels.counterparts(std::ssize(before.kernels));
}

std::vector<Counterparts> line_up_nodes(const Report& before, const Report& after) {
  return NodeAlignment(before, after).sets().counterparts(std::ssize(before.nodes));
}

}  // namespace onnxscope
