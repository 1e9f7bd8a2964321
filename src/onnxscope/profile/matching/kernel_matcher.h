#pragma once

#include <vector>

#include "onnxscope/profile/attribution.h"
#include "onnxscope/profile/matching/name_index.h"
#include "onnxscope/profile/matching/node_ledger.h"
#include "onnxscope/profile/matching/order_match.h"

namespace onnxscope {

// Fixes each kernel by the original nodes that it ends in, and gives it what lies between those and the kernels that
// ran before it. docs/profiling.md describes the method.
class KernelMatcher {
 public:
  // `optimized_nodes` has an entry for each kernel. All are kAbsent where `optimized` is null.
  KernelMatcher(const Timeline& timeline, const Analysis& analysis, const Graph& ran, const Graph* optimized,
                std::vector<NodeId> optimized_nodes);

  std::vector<KernelMatch> match() &&;

 private:
  using KernelId = Timeline::Id;

  void plant_seeds();
  Seed choose_seed(const Timeline::Kernel& kernel, NodeId owner) const;
  void place(KernelId id);
  KernelChain chain_from_seed(KernelId id) const;
  void adapt_chain(KernelId id, KernelChain& chain) const;
  bool share_with_earlier(KernelId id);
  void share_with_consumer(KernelId id);
  NodeId chief_of(KernelId id, const KernelChain& chain) const;

  // The original values that the kernel's outputs are known by name to hold; kAbsent for the others.
  std::vector<ValueId> anchors_of(KernelId id, NodeId owner) const;
  ValueId anchor_of(ValueId output, ScopeId scope, NodeId owner) const;
  void record_aliases(KernelId id, std::vector<ValueId> originals);
  ValueId original_of_input(KernelId id) const;

  const Timeline& timeline_;
  const Analysis& analysis_;
  const Graph& graph_;
  const Graph* optimized_;
  std::vector<NodeId> optimized_nodes_;
  std::vector<KernelId> kernels_of_optimized_;
  std::vector<ValueId> originals_;  // of each optimised value

  NameIndex names_;
  NodeLedger ledger_;
  OrderMatcher order_;
  std::vector<Seed> seeds_;
  std::vector<KernelMatch> matches_;
  NodeId split_node_ = kAbsent;  // that of the last kernel, where further kernels may share it
};

}  // namespace onnxscope
