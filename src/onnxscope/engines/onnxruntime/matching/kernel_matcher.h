#pragma once

#include <span>
#include <vector>

#include "onnxscope/engines/attribution.h"
#include "onnxscope/engines/onnxruntime/matching/anchors.h"
#include "onnxscope/engines/onnxruntime/matching/expansions.h"
#include "onnxscope/engines/onnxruntime/matching/name_index.h"
#include "onnxscope/engines/onnxruntime/matching/node_ledger.h"
#include "onnxscope/engines/onnxruntime/matching/order_match.h"

// onnxruntime rewrites a model before it runs it, and its trace names only the kernels that came out. The matcher works
// back from those to the original nodes, kernel by kernel in the order in which they ran. Its words:
//
//   anchor   a tensor of the optimised model that has kept an original tensor's name. It says exactly where a kernel
//            ends.
//   seed     the node that a kernel's name points to: "conv1" for "conv1_nchwc". Used where there is no anchor.
//   core     the node that a kernel is built around, such as a Conv; its tail is what it absorbed after that, such as
//            an Add and a Relu. Together they are its chain, which grows from the seed. Without a seed, the order
//            matcher picks the chain by operator, shape and what has run before.
//   roots    the nodes in which a kernel ends, by anchor or by chain. The kernel gets them, and all that lies between
//            them and the results of earlier kernels.
//   ledger   which kernel has each node. Seeds are reserved in it beforehand, so that no earlier kernel swallows one.
//   chief    the node whose name the kernel is shown under.
//   twins    nodes that do the same to the same inputs, of which onnxruntime runs one.
//   owner    the If, Loop or Scan whose subgraph holds a kernel.
namespace onnxscope {

// Fixes each kernel by the original nodes that it ends in, and gives it what lies between those and the kernels that
// ran before it. docs/engines.md describes the method.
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
  std::vector<BodyPart> body_parts_;
  std::vector<Seed> seeds_;
  OrderMatcher order_;
  std::vector<KernelMatch> matches_;
  NodeId split_node_ = kAbsent;  // that of the last kernel, where further kernels may share it
};

}  // namespace onnxscope
