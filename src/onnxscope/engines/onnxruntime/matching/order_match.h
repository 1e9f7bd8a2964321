#pragma once

#include <list>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxscope/engines/onnxruntime/matching/node_ledger.h"
#include "onnxscope/engines/onnxruntime/matching/operand_fit.h"

namespace onnxscope {

// The nodes in which a kernel is taken to end.
struct KernelChain {
  std::vector<NodeId> nodes;  // its core, then what it absorbed after that; empty where none was found
  Fusion::Part part = Fusion::Part::kWhole;
};

// How many nodes with MACs a kernel can compute.
int contractions_of(const Timeline::Kernel& kernel);

// How well the kernel's first output agrees with one of the node's.
OperandFit output_fit(const Timeline::Signature& signature, const Analysis& analysis, NodeId node);

// Finds nodes for kernels whose names say nothing, from their operators, their shapes and what has run before them.
class OrderMatcher {
 public:
  // The ledger must hold its reservations already.
  OrderMatcher(const Timeline& timeline, const Analysis& analysis, const Graph& ran, const NodeLedger& ledger);

  // `owner` is the node whose kernel holds this one.
  KernelChain match(Timeline::Id kernel, NodeId owner);

 private:
  struct Merit;

  // Nothing where the chain does not suit the kernel, or is seen early to lose to `rival`.
  std::optional<Merit> merit_of(Timeline::Id id, const std::vector<NodeId>& chain,
                                const std::optional<Merit>& rival) const;

  const Timeline& timeline_;
  const Analysis& analysis_;
  const Graph& ran_;
  const NodeLedger& ledger_;
  std::vector<Timeline::Id> deadlines_;  // for each node, the first kernel with a reservation that depends on it
  // By operator and by the node that holds them, in an order in which they can run.
  std::map<std::pair<std::string_view, NodeId>, std::list<NodeId>> waiting_;
};

}  // namespace onnxscope
