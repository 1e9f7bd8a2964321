#include "onnxscope/engines/onnxruntime/matching/node_ledger.h"

#include <algorithm>
#include <utility>

#include "onnxscope/analysis/twins.h"

namespace onnxscope {
namespace {

constexpr Timeline::Id kNobody = Timeline::kNone;
constexpr int kLongestNoOpChain = 16;

bool is_no_op(const Node& node) { return node.is("Identity") || node.is("Dropout"); }

bool holds_subgraph(const Node& node) {
  return std::ranges::any_of(node.attributes, [](const Attribute& a) { return a.subgraph != kAbsent; });
}

}  // namespace

NodeLedger::NodeLedger(const Analysis& analysis)
    : analysis_(analysis),
      graph_(*analysis.graph),
      twins_(find_twins(analysis)),
      owners_(twins_.size(), kNobody),
      reservers_(owners_),
      twin_owners_(owners_),
      visits_(twins_.size()) {
  for (const Node& node : graph_.nodes()) {
    const Dim& macs = analysis.concrete.inference.costs[node.id].macs;
    has_macs_.push_back(can_contract(node.op_type) || (!macs.is_unknown() && macs != 0));
  }
}

void NodeLedger::reserve(NodeId node, KernelId kernel) {
  if (reservers_[node] == kNobody) reservers_[node] = kernel;
}

void NodeLedger::give(NodeId node, KernelId kernel) { owners_[node] = twin_owners_[twins_[node]] = kernel; }

NodeLedger::KernelId NodeLedger::computed_by(NodeId node) const {
  return owners_[node] != kNobody || reservers_[node] != kNobody ? owners_[node] : twin_owners_[twins_[node]];
}

Origin NodeLedger::origin(NodeId node) const {
  const Node& source = graph_.node(node);
  return source.has_output(0) ? analysis_.origins[source.outputs[0]] : Origin::kData;
}

// A reader of the shape alone does not keep a node from being fused.
NodeId NodeLedger::sole_consumer(NodeId node) const {
  const Node& producer = graph_.node(node);
  if (!producer.has_output(0) || graph_.value(producer.outputs[0]).is_output) return kAbsent;
  NodeId sole = kAbsent;
  for (const NodeId consumer : graph_.consumers(producer.outputs[0])) {
    if (graph_.node(consumer).is("Shape") && reservers_[consumer] == kNobody) continue;
    if (sole != kAbsent && twins_[sole] != twins_[consumer]) return kAbsent;
    if (sole == kAbsent || reservers_[consumer] != kNobody) sole = consumer;
  }
  return sole;
}

bool NodeLedger::is_computed(ValueId value) const {
  for (int step = 0; step < kLongestNoOpChain; ++step) {
    const NodeId producer = graph_.value(value).producer;
    if (producer == kAbsent || computed_by(producer) != kNobody) return true;
    if (reservers_[producer] != kNobody) return false;
    if (analysis_.origins[value] != Origin::kData) return true;
    if (!is_no_op(graph_.node(producer)) || !graph_.node(producer).has_input(0)) return false;
    value = graph_.node(producer).inputs[0];
  }
  return false;
}

bool NodeLedger::fits(const FusionStep& step, const Node& node, NodeId previous) const {
  return is_among(node.op_type, step.op_types) && std::ranges::all_of(node.inputs, [&](ValueId input) {
           if (input == kAbsent || step.operands == FusionStep::Operands::kAny) return true;
           if (graph_.value(input).producer == previous) return true;
           return step.operands == FusionStep::Operands::kConstant ? analysis_.origins[input] != Origin::kData
                                                                   : is_computed(input);
         });
}

std::vector<NodeId> NodeLedger::grow(NodeId core, std::span<const FusionStep> tail) const {
  std::vector<NodeId> chain{core};
  auto step = tail.begin();
  for (NodeId previous = core, next = kAbsent; step != tail.end(); previous = next) {
    next = sole_consumer(previous);
    if (next == kAbsent || !is_free(next)) break;
    const Node& node = graph_.node(next);
    if (is_no_op(node)) continue;
    step = std::find_if(step, tail.end(), [&](const FusionStep& later) { return fits(later, node, previous); });
    if (step == tail.end()) break;
    chain.push_back(next);
    if (!step->repeats) ++step;
  }
  return chain;
}

NodeGroup NodeLedger::gather(std::span<const NodeId> roots, Appetite appetite) const {
  NodeGroup group;
  std::vector<NodeId> met;
  int alike = 0;
  ++walk_;
  const auto take = [&](NodeId id) {
    if (has_macs(id) && appetite.contractions-- <= 0) {
      group.complete = false;
      return;
    }
    met.push_back(id);
    if (is_no_op(graph_.node(id)) && reservers_[id] != appetite.kernel) return;
    group.nodes.push_back(id);
    if (!appetite.only_one.empty() && graph_.node(id).op_type == appetite.only_one) ++alike;
  };
  const auto is_foreign = [&](NodeId id) { return reservers_[id] != kNobody && reservers_[id] != appetite.kernel; };
  // Shape arithmetic is folded, unless the kernel itself is some.
  Origin least = Origin::kData;
  for (const NodeId root : roots) {
    if (std::exchange(visits_[root], walk_) == walk_ || owners_[root] != kNobody || is_foreign(root)) continue;
    if (origin(root) < Origin::kData && !graph_.node(root).is("Shape")) least = Origin::kShapes;
    take(root);
  }
  const auto follow = [&](ValueId input, ScopeId scope) {
    const NodeId id = input == kAbsent ? kAbsent : graph_.value(input).producer;
    if (id == kAbsent || std::exchange(visits_[id], walk_) == walk_) return;
    if (computed_by(id) != kNobody) {
      group.newest_input = std::max(group.newest_input, computed_by(id));
    } else if (is_foreign(id) && graph_.node(id).is("Transpose")) {
      met.push_back(id);  // it may have been moved past this kernel
    } else if (is_foreign(id)) {
      group.complete = group.complete && origin(id) < least;
    } else if (origin(id) >= least && graph_.node(id).scope == scope && !holds_subgraph(graph_.node(id))) {
      take(id);
    }
  };
  for (size_t i = 0; i < met.size(); ++i) {
    if (met.size() > appetite.most_nodes || alike > 1) return {.complete = false};
    const Node& node = graph_.node(met[i]);
    for (const ValueId input : node.inputs) follow(input, node.scope);
    for (const ValueId input : node.captured) follow(input, node.scope);
  }
  return group;
}

}  // namespace onnxscope
