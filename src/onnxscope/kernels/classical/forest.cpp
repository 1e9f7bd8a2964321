#include "onnxscope/kernels/classical/forest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <span>
#include <string>
#include <unordered_set>

#include "onnxscope/base/error.h"
#include "onnxscope/ops/input_checks.h"

namespace onnxscope {
namespace {

using Mode = Forest::Mode;

int32_t index_below(int64_t index, size_t count, std::string_view attribute) {
  const int64_t end = std::min<size_t>(count, INT32_MAX);
  require(index >= 0 && index < end, "{} holds {}, which is not in [0, {})", attribute, index, end);
  return static_cast<int32_t>(index);
}

void require_entries(std::string_view attribute, size_t entries, size_t expected) {
  require(entries == expected, "{} has {} entries, where {} are needed", attribute, entries, expected);
}

// One of several attributes that are the columns of a table.
class Column {
 public:
  Column(const Attributes& attributes, std::string name, size_t rows)
      : name_(std::move(name)), values_(attributes.integers(name_)) {
    require_entries(name_, values_.size(), rows);
  }

  int64_t operator[](size_t row) const { return values_[row]; }
  int32_t index(size_t row, size_t count) const { return index_below(values_[row], count, name_); }

 private:
  std::string name_;
  std::span<const int64_t> values_;
};

// Nodes with what both layouts say alike.
std::vector<Forest::Node> nodes_with(const Attributes& attributes, std::span<const Mode> modes,
                                     std::span<const double> thresholds) {
  constexpr std::string_view kMissing = "nodes_missing_value_tracks_true";
  attributes.ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  const Column features(attributes, "nodes_featureids", modes.size());
  const Shape& missing = attributes.integers(kMissing);
  if (!missing.empty()) require_entries(kMissing, missing.size(), modes.size());
  std::vector<Forest::Node> nodes(modes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (modes[i] == Mode::kLeaf) continue;
    nodes[i] = {.mode = modes[i],
                .missing_is_true = !missing.empty() && missing[i] != 0,
                .feature = features.index(i, INT32_MAX),
                .threshold = thresholds[i]};
  }
  return nodes;
}

Mode mode_named(const std::string& name) {
  constexpr std::array<std::string_view, 6> kNames = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                      "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  if (name == "LEAF") return Mode::kLeaf;
  const auto* found = std::ranges::find(kNames, name);
  require(found != kNames.end(), "nodes_modes holds '{}', which is no mode", name);
  return static_cast<Mode>(found - kNames.begin());
}

// Finds a listed node by its tree and its id within that.
class NodeDirectory {
 public:
  NodeDirectory(const Column& trees, const Column& ids, size_t count) {
    entries_.reserve(count);
    for (size_t i = 0; i < count; ++i) entries_.push_back({{trees[i], ids[i]}, static_cast<int32_t>(i)});
    if (!std::ranges::is_sorted(entries_, {}, &Entry::name)) std::ranges::sort(entries_, {}, &Entry::name);
    if (const auto twin = std::ranges::adjacent_find(entries_, {}, &Entry::name); twin != entries_.end())
      fail("tree {} has two nodes with the id {}", twin->name.first, twin->name.second);
  }

  int32_t find(int64_t tree, int64_t id) const {
    const Name name(tree, id);
    const auto found = std::ranges::lower_bound(entries_, name, {}, &Entry::name);
    require(found != entries_.end() && found->name == name, "tree {} has no node {}", tree, id);
    return found->position;
  }

 private:
  using Name = std::pair<int64_t, int64_t>;
  struct Entry {
    Name name;
    int32_t position;
  };

  std::vector<Entry> entries_;
};

// A NaN ends each set, though the last may do without.
std::vector<std::vector<double>> membership_sets(const Attributes& attributes) {
  if (!attributes.has("membership_values")) return {};
  std::vector<std::vector<double>> sets(1);
  for (const double value : attributes.tensor("membership_values").to_doubles()) {
    if (std::isnan(value)) {
      sets.emplace_back();
    } else {
      sets.back().push_back(value);
    }
  }
  if (sets.back().empty()) sets.pop_back();
  return sets;
}

}  // namespace

std::vector<double> reals_or_tensor(const Attributes& attributes, const std::string& name) {
  const std::vector<float>& listed = attributes.reals(name);
  if (!attributes.has(name + "_as_tensor")) return {listed.begin(), listed.end()};
  require(listed.empty(), "only one of {0} and {0}_as_tensor may be given", name);
  return attributes.tensor(name + "_as_tensor").to_doubles();
}

Forest read_listed_trees(const Attributes& attributes, std::string_view vote_prefix, int64_t targets) {
  std::vector<Mode> modes;
  for (const std::string& name : attributes.texts("nodes_modes")) modes.push_back(mode_named(name));
  const size_t count = modes.size();
  const std::vector<double> thresholds = reals_or_tensor(attributes, "nodes_values");
  require_entries("nodes_values", thresholds.size(), count);
  Forest forest{.nodes = nodes_with(attributes, modes, thresholds), .targets = targets};

  const Column trees(attributes, "nodes_treeids", count), ids(attributes, "nodes_nodeids", count);
  const Column if_true(attributes, "nodes_truenodeids", count), if_false(attributes, "nodes_falsenodeids", count);
  const NodeDirectory directory(trees, ids, count);
  std::unordered_set<int64_t> rooted;  // a tree's first node is its root
  for (size_t i = 0; i < count; ++i) {
    if (rooted.insert(trees[i]).second) forest.roots.push_back(static_cast<int32_t>(i));
    if (modes[i] == Mode::kLeaf) continue;
    forest.nodes[i].if_true = directory.find(trees[i], if_true[i]);
    forest.nodes[i].if_false = directory.find(trees[i], if_false[i]);
  }

  const std::string prefix(vote_prefix);
  const std::vector<double> weights = reals_or_tensor(attributes, prefix + "_weights");
  const Column vote_trees(attributes, prefix + "_treeids", weights.size());
  const Column vote_ids(attributes, prefix + "_nodeids", weights.size());
  const Column vote_targets(attributes, prefix + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    const Forest::Vote vote{directory.find(vote_trees[i], vote_ids[i]), vote_targets.index(i, targets), weights[i]};
    if (modes[vote.leaf] == Mode::kLeaf) forest.votes.push_back(vote);  // some converters weigh branches too
  }
  return forest;
}

// Its leaves are numbered apart from its branches. Here they follow them.
Forest read_tree_ensemble(const Attributes& attributes) {
  std::vector<Mode> modes;
  for (const int64_t mode : attributes.tensor("nodes_modes").to_ints())
    modes.push_back(static_cast<Mode>(index_below(mode, static_cast<size_t>(Mode::kLeaf), "nodes_modes")));
  const size_t branches = modes.size();
  const std::vector<double> thresholds = attributes.tensor("nodes_splits").to_doubles();
  require_entries("nodes_splits", thresholds.size(), branches);
  Forest forest{.nodes = nodes_with(attributes, modes, thresholds),
                .sets = membership_sets(attributes),
                .targets = positive_attribute(attributes, "n_targets", 1)};

  const std::vector<double> weights = attributes.tensor("leaf_weights").to_doubles();
  const Column targets(attributes, "leaf_targetids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    forest.votes.push_back({static_cast<int32_t>(forest.nodes.size()), targets.index(i, forest.targets), weights[i]});
    forest.nodes.emplace_back();
  }

  for (const auto& [side, child] : {std::pair{"true", &Forest::Node::if_true}, {"false", &Forest::Node::if_false}}) {
    const Column ids(attributes, fmt::format("nodes_{}nodeids", side), branches);
    const Column is_leaf(attributes, fmt::format("nodes_{}leafs", side), branches);
    for (size_t i = 0; i < branches; ++i)
      forest.nodes[i].*child =
          is_leaf[i] != 0 ? forest.votes[ids.index(i, weights.size())].leaf : ids.index(i, branches);
  }
  int32_t sets = 0;
  for (Forest::Node& node : forest.nodes) {
    if (node.mode == Mode::kMember) node.set = sets++;
  }
  require(sets == std::ssize(forest.sets), "membership_values has {} sets for {} nodes that test membership",
          forest.sets.size(), sets);
  for (const int64_t root : attributes.integers("tree_roots"))
    forest.roots.push_back(index_below(root, branches, "tree_roots"));
  return forest;
}

std::vector<int32_t> count_parents(const Forest& forest) {
  std::vector<int32_t> parents(forest.nodes.size());
  for (const int32_t root : forest.roots) ++parents[root];
  for (const Forest::Node& node : forest.nodes) {
    if (node.mode == Mode::kLeaf) continue;
    ++parents[node.if_true];
    ++parents[node.if_false];
  }
  return parents;
}

// Takes a node once all its parents are taken, which never happens to one on a cycle.
std::vector<int32_t> children_first(const Forest& forest) {
  std::vector<int32_t> waiting = count_parents(forest), ready, order;
  for (const int32_t root : forest.roots) --waiting[root];
  for (int32_t i = 0; i < std::ssize(waiting); ++i) {
    if (waiting[i] == 0) ready.push_back(i);
  }
  while (!ready.empty()) {
    const Forest::Node& node = forest.nodes[order.emplace_back(ready.back())];
    ready.pop_back();
    if (node.mode == Mode::kLeaf) continue;
    for (const int32_t child : {node.if_true, node.if_false}) {
      if (--waiting[child] == 0) ready.push_back(child);
    }
  }
  if (const auto stuck = std::ranges::find_if(waiting, std::identity()); stuck != waiting.end())
    fail("the trees have a cycle, at or above the node at position {}", stuck - waiting.begin());
  std::ranges::reverse(order);
  return order;
}

}  // namespace onnxscope
