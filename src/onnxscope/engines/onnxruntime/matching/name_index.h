#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "onnxscope/engines/attribution.h"
#include "onnxscope/graph/graph.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// The node that a kernel's name points to.
struct Seed {
  NodeId node = kAbsent;
  NodeId last = kAbsent;  // a later one that the name shows the kernel to reach, or the same
  MatchBasis basis = MatchBasis::kNone;
  bool verbatim = false;  // no optimiser has touched the name
};

// Whether the scope lies inside the node, at any depth. Every scope lies inside kAbsent.
bool lies_inside(const Graph& graph, ScopeId scope, NodeId owner);

// Finds nodes and values under the names that onnxruntime derives from theirs.
class NameIndex {
 public:
  explicit NameIndex(const Graph& graph);

  // More than one where the name is ambiguous, as between the branches of an If. `owner` is the node whose kernel
  // holds this one.
  std::vector<Seed> seeds(const Timeline::Kernel& kernel, NodeId owner) const;
  std::span<const ValueId> values(std::string_view optimized_name) const;
  // Whether the kernel's name is one that a copy of this node of a local function could have.
  static bool is_inlined_copy(std::string_view kernel_name, const Node& node);

 private:
  void add_by_node_name(const Timeline::Kernel& kernel, NodeId owner, std::vector<Seed>& seeds) const;
  void add_by_tensor_name(const Timeline::Kernel& kernel, std::vector<Seed>& seeds) const;
  void add_by_index(const Timeline::Kernel& kernel, NodeId owner, std::vector<Seed>& seeds) const;

  const Graph& graph_;
  std::unordered_map<std::string_view, std::vector<NodeId>> nodes_;
  std::unordered_map<std::string_view, std::vector<ValueId>> values_;
  std::unordered_map<int64_t, std::vector<NodeId>> unnamed_;  // by slot
  std::vector<int64_t> slots_;                                // each node's index in onnxruntime's graph, or -1
};

}  // namespace onnxscope
