#include "onnxscope/engines/onnxruntime/matching/name_index.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/base/text.h"
#include "onnxscope/engines/onnxruntime/matching/fusions.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

constexpr int kMostDecorations = 12;    // on one name
constexpr int kLongestFoldedChain = 8;  // of nodes folded into a convolution

bool strip_prefix(std::string_view& name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return false;
  name.remove_prefix(prefix.size());
  return true;
}

bool strip_suffix(std::string_view& name, std::string_view suffix) {
  if (!name.ends_with(suffix)) return false;
  name.remove_suffix(suffix.size());
  return true;
}

// "_token_12", which makes a name unique.
bool strip_token(std::string_view& name) {
  std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  if (stem.size() == name.size() || !strip_suffix(stem, "_token_")) return false;
  name = stem;
  return true;
}

// "/MatMulAddFusion", or "/LayerNormFusion/".
bool strip_fusion(std::string_view& name) {
  std::string_view stem = name;
  strip_suffix(stem, "/");
  if (!stem.ends_with("Fusion") || stem.find('/') == std::string_view::npos) return false;
  name = stem.substr(0, stem.rfind('/'));
  return true;
}

// Takes off one thing that an optimiser added.
bool strip_decoration(std::string_view& name) {
  return strip_token(name) || strip_fusion(name) || strip_suffix(name, "/duplicated") ||
         strip_suffix(name, "_new_reshape") || strip_suffix(name, "_nhwc") || strip_suffix(name, "_quant") ||
         strip_suffix(name, "_transformed") || strip_prefix(name, "fused ") || strip_prefix(name, "_if_then_branch_") ||
         strip_prefix(name, "_if_else_branch_") || strip_prefix(name, kPrecisionCastPrefix);
}

bool may_stem_from(const Timeline::Kernel& kernel, const Node& node) {
  return contains_any(kernel.op_type, {node.op_type}) || contains_any(kernel.name, {"Fusion"}) ||
         std::ranges::count(fusions_of(kernel), node.op_type, &Fusion::core) > 0;
}

// The node of that type from which `last` follows, through nodes that were folded into it.
NodeId head_of_chain(const Graph& graph, NodeId last, std::string_view op_type) {
  NodeId id = last;
  for (int step = 0; id != kAbsent && step < kLongestFoldedChain; ++step) {
    const Node& node = graph.node(id);
    if (contains_any(node.op_type, {op_type})) return id;
    id = node.has_input(0) ? graph.value(node.inputs[0]).producer : kAbsent;
  }
  return last;
}

// Those that fit and that `owner` holds itself, or else all that fit. Thousands of subgraphs may have a node of one
// name or index, so the owner's are found by bisection: in the order of their ids, nodes are in that of their owners
// too.
std::vector<NodeId> nearest_fits(const Graph& graph, std::span<const NodeId> nodes, NodeId owner,
                                 FunctionRef<bool(const Node&)> fits) {
  const auto owner_of = [&](NodeId id) { return graph.scope(graph.node(id).scope).owner; };
  const auto is_fit = [&](NodeId id) { return fits(graph.node(id)); };
  std::vector<NodeId> found;
  std::ranges::copy_if(std::ranges::equal_range(nodes, owner, {}, owner_of), std::back_inserter(found), is_fit);
  if (found.empty()) std::ranges::copy_if(nodes, std::back_inserter(found), is_fit);
  return found;
}

}  // namespace

bool lies_inside(const Graph& graph, ScopeId scope, NodeId owner) {
  NodeId holder = graph.scope(scope).owner;
  while (holder != owner && holder != kAbsent) holder = graph.scope(graph.node(holder).scope).owner;
  return holder == owner;
}

NameIndex::NameIndex(const Graph& graph) : graph_(graph), slots_(graph.nodes().size(), -1) {
  std::unordered_map<const NodeProto*, int64_t> slots;
  for (const Scope& scope : graph.scopes()) {
    int64_t slot = 0;
    for (const NodeProto& node : scope.proto->node) {
      if (node.op_type != "Constant") slots[&node] = slot++;
    }
  }
  for (const Node& node : graph.nodes()) {
    const auto slot = slots.find(node.proto);
    if (slot == slots.end()) continue;
    slots_[node.id] = slot->second;
    if (node.proto->name.empty()) {
      unnamed_[slot->second].push_back(node.id);
    } else {
      nodes_[node.proto->name].push_back(node.id);
    }
  }
  for (ValueId id = 0; id < std::ssize(graph.values()); ++id) values_[graph.value(id).name].push_back(id);
}

std::vector<Seed> NameIndex::seeds(const Timeline::Kernel& kernel, NodeId owner) const {
  std::vector<Seed> seeds;
  add_by_node_name(kernel, owner, seeds);
  add_by_tensor_name(kernel, seeds);
  add_by_index(kernel, owner, seeds);
  std::erase_if(seeds, [&](const Seed& seed) { return !lies_inside(graph_, graph_.node(seed.node).scope, owner); });
  const auto prefer = [&](const auto& is_better) {
    if (std::ranges::any_of(seeds, is_better)) std::erase_if(seeds, std::not_fn(is_better));
  };
  prefer([&](const Seed& seed) { return graph_.scope(graph_.node(seed.node).scope).owner == owner; });
  prefer([&](const Seed& seed) { return slots_[seed.node] == kernel.index; });
  return seeds;
}

void NameIndex::add_by_node_name(const Timeline::Kernel& kernel, NodeId owner, std::vector<Seed>& seeds) const {
  std::string_view name = kernel.name;
  for (int stripped = 0; stripped < kMostDecorations; ++stripped) {
    if (const auto found = nodes_.find(name); found != nodes_.end()) {
      const auto fits = [&](const Node& node) { return may_stem_from(kernel, node); };
      for (const NodeId id : nearest_fits(graph_, found->second, owner, fits)) {
        seeds.push_back({id, id, MatchBasis::kName, stripped == 0});
      }
    }
    // "Transpose_token_3" is the engine's own node, even where the model has one called "Transpose".
    if (!seeds.empty() || !strip_decoration(name) || name == kernel.op_type) return;
  }
}

void NameIndex::add_by_tensor_name(const Timeline::Kernel& kernel, std::vector<Seed>& seeds) const {
  std::string_view name = kernel.name;
  strip_token(name);
  if (!seeds.empty() || !strip_suffix(name, "_nchwc")) return;
  // A lone BatchNormalization or Mul that became a convolution.
  const bool converted = values(name).empty() && (strip_suffix(name, "_bn") || strip_suffix(name, "_mul"));
  const std::string_view op_type = kernel.op_type;
  for (const ValueId id : values(name)) {
    const NodeId last = graph_.value(id).producer;
    if (last == kAbsent) continue;
    const bool may_follow_chain = !converted && op_type == "Conv";
    seeds.push_back({may_follow_chain ? head_of_chain(graph_, last, op_type) : last, last, MatchBasis::kName});
  }
}

void NameIndex::add_by_index(const Timeline::Kernel& kernel, NodeId owner, std::vector<Seed>& seeds) const {
  if (!is_unnamed(kernel)) return;
  const auto found = unnamed_.find(kernel.index);
  if (found == unnamed_.end()) return;
  const auto fits = [&](const Node& node) { return node.op_type == kernel.op_type; };
  for (const NodeId id : nearest_fits(graph_, found->second, owner, fits)) {
    seeds.push_back({id, id, MatchBasis::kIndex, true});
  }
}

std::span<const ValueId> NameIndex::values(std::string_view optimized_name) const {
  do {
    if (const auto found = values_.find(optimized_name); found != values_.end()) return found->second;
  } while (strip_prefix(optimized_name, kPrecisionCastPrefix));
  return {};
}

// "_inlfunc_FUNCTION_token_3_NODE"
bool NameIndex::is_inlined_copy(std::string_view kernel_name, const Node& node) {
  if (node.function.empty() || node.proto == nullptr || !contains_any(kernel_name, {"_inlfunc_"})) return false;
  const size_t start = kernel_name.find(fmt::format("_inlfunc_{}_", node.function));
  return start != std::string_view::npos && contains_any(kernel_name.substr(start), {"_" + node.proto->name});
}

}  // namespace onnxscope
