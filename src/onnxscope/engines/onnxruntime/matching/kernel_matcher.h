#pragma once

#include <span>
#include <vector>

#include "onnxscope/engines/attribution.h"
#include "onnxscope/engines/onnxruntime/matching/anchors.h"
#include "onnxscope/engines/onnxruntime/matching/name_index.h"
#include "onnxscope/engines/onnxruntime/matching/node_ledger.h"
#include "onnxscope/engines/onnxruntime/matching/order_match.h"

namespace onnxscope {

// Fixes each kernel by the original nodes that it ends in, and gives it what lies between those and the kernels that
// ran before it. docs/profiling.md describes the method.
class KernelMatcher {
 public:
  KernelMatcher(const Timeline& timeline, const Analysis& analysis, const Graph& ran, Anchors anchors);

  std::vector<KernelMatch> match() &&;

 private:
  using KernelId = Timeline::Id;

  std::vector<Seed> plant_seeds();
  Seed choose_seed(const Timeline::Kernel& kernel, NodeId owner) const;

  // `owner` is the node whose kernel holds this one.
  void place(KernelId id, NodeId owner);
  KernelChain chain_from_seed(KernelId id) const;
  void adapt_chain(KernelId id, KernelChain& chain) const;
  std::vector<NodeId> take_nodes(KernelId id, std::span<const NodeId> roots);
  NodeId chief_of(KernelId id, NodeId first_root) const;
  bool share_with_earlier(KernelId id);
  void share_with_reader(KernelId id);

  // The original values that the kernel's outputs are known by name to hold; kAbsent for the others.
  std::vector<ValueId> anchored_values(KernelId id, NodeId owner) const;
  void record_aliases(KernelId id, std::span<const ValueId> originals);

  const Timeline& timeline_;
  const Analysis& analysis_;
  const Graph& graph_;
  Anchors anchors_;
  NameIndex names_;
  NodeLedger ledger_;
  std::vector<Seed> seeds_;
  OrderMatcher order_;
  std::vector<KernelMatch> matches_;
  NodeId split_node_ = kAbsent;  // that of the last kernel, where further kernels may share it
};

}  // namespace onnxscope
