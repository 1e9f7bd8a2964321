#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/engines/onnxruntime/matching/fusions.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// What lies between some nodes and the results of earlier kernels.
struct NodeGroup {
  std::vector<NodeId> nodes;                    // the roots first
  Timeline::Id newest_input = Timeline::kNone;  // the latest kernel that it reads from
  bool complete = true;                         // false where it needs a node that it may not take
};

// Which kernel has each original node. Kernels take theirs in the order in which they ran, but a node that a kernel's
// name points to is reserved beforehand.
class NodeLedger {
 public:
  using KernelId = Timeline::Id;

  // What a kernel may take beside its roots.
  struct Appetite {
    KernelId kernel;
    int contractions;  // nodes with MACs, the roots included
    size_t most_nodes = SIZE_MAX;
    std::string_view only_one;  // an operator of which it takes no second node
  };

  explicit NodeLedger(const Analysis& analysis);

  void reserve(NodeId node, KernelId kernel);
  void give(NodeId node, KernelId kernel);

  KernelId reserver(NodeId node) const { return reservers_[node]; }
  // The kernel that has it or its twin.
  KernelId computed_by(NodeId node) const;
  bool is_free(NodeId node) const {
    return reservers_[node] == Timeline::kNone && computed_by(node) == Timeline::kNone;
  }
  bool has_macs(NodeId node) const { return has_macs_[node]; }
  Origin origin(NodeId node) const;

  // Follows the tail forward from `core`, and returns the nodes passed, `core` first.
  std::vector<NodeId> grow(NodeId core, std::span<const FusionStep> tail) const;
  // Walks backward from the roots. It leaves out what the engine folds or drops.
  NodeGroup gather(std::span<const NodeId> roots, Appetite appetite) const;

 private:
  NodeId sole_consumer(NodeId node) const;
  bool is_computed(ValueId value) const;
  bool fits(const FusionStep& step, const Node& node, NodeId previous) const;

  const Analysis& analysis_;
  const Graph& graph_;
  std::vector<NodeId> twins_;
  std::vector<bool> has_macs_;
  std::vector<KernelId> owners_, reservers_;
  std::vector<KernelId> twin_owners_;    // under the first of the twins
  mutable std::vector<int64_t> visits_;  // the last walk that met each node
  mutable int64_t walk_ = 0;
};

}  // namespace onnxscope
