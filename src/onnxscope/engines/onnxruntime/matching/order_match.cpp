#include "onnxscope/engines/onnxruntime/matching/order_match.h"

#include <algorithm>
#include <compare>

#include "onnxscope/engines/onnxruntime/matching/name_index.h"

namespace onnxscope {
namespace {

// These keep the search linear in the number of kernels.
constexpr int kMostCandidates = 192;
constexpr size_t kLargestFusion = 96;  // in nodes

constexpr int kAttentionProducts = 5;  // three projections, the scores and the weighted sum

std::vector<Timeline::Id> deadlines_of(const Graph& graph, const NodeLedger& ledger) {
  std::vector<Timeline::Id> deadlines(graph.nodes().size(), INT32_MAX);
  for (const Scope& scope : graph.scopes()) {
    for (auto id = scope.nodes.rbegin(); id != scope.nodes.rend(); ++id) {
      const Timeline::Id due = ledger.reserver(*id) != Timeline::kNone ? ledger.reserver(*id) : deadlines[*id];
      for (const ValueId input : graph.node(*id).inputs) {
        const NodeId producer = input == kAbsent ? kAbsent : graph.value(input).producer;
        if (producer != kAbsent) deadlines[producer] = std::min(deadlines[producer], due);
      }
    }
  }
  return deadlines;
}

}  // namespace

int contractions_of(const Timeline::Kernel& kernel) {
  return is_attention(kernel.op_type) ? kAttentionProducts : can_contract(kernel.op_type) ? 1 : 0;
}

OperandFit output_fit(const Timeline::Signature& signature, const Analysis& analysis, NodeId node) {
  if (signature.outputs.empty()) return OperandFit::kUnknown;
  OperandFit best = OperandFit::kDiffers;
  for (const ValueId output : analysis.graph->node(node).outputs) {
    if (output != kAbsent) best = std::max(best, fit_of(signature.outputs[0], analysis.fact(output)));
  }
  return best;
}

// The weightiest first.
struct OrderMatcher::Merit {
  bool named_alike;
  bool skips_none;  // of its own kind
  OperandFit output;
  int64_t agreeing_inputs;
  Timeline::Id urgency;  // onnxruntime goes depth first, towards the next kernel that has a name
  Timeline::Id newest_input;

  auto operator<=>(const Merit&) const = default;
};

OrderMatcher::OrderMatcher(const Timeline& timeline, const Analysis& analysis, const Graph& ran,
                           const NodeLedger& ledger)
    : timeline_(timeline), analysis_(analysis), ran_(ran), ledger_(ledger), deadlines_(deadlines_of(ran, ledger)) {
  for (const Scope& scope : ran.scopes()) {
    for (const NodeId id : scope.nodes) {
      if (ledger.origin(id) >= Origin::kShapes) waiting_[{ran.node(id).op_type, scope.owner}].push_back(id);
    }
  }
}

KernelChain OrderMatcher::match(Timeline::Id kernel, NodeId owner) {
  KernelChain best;
  std::optional<Merit> best_merit;
  for (const Fusion& fusion : fusions_of(timeline_.kernels[kernel])) {
    const auto found = waiting_.find({fusion.core, owner});
    if (found == waiting_.end() || fusion.part == Fusion::Part::kLater) continue;
    std::list<NodeId>& candidates = found->second;
    int tried = 0;
    for (auto id = candidates.begin(); id != candidates.end() && tried < kMostCandidates;) {
      if (!ledger_.is_free(*id)) {
        id = candidates.erase(id);
        continue;
      }
      ++tried;
      std::vector<NodeId> chain = ledger_.grow(*id++, fusion.tail);
      const std::optional<Merit> merit = merit_of(kernel, chain, best_merit);
      // Of equal branches, onnxruntime runs the last first.
      if (!merit || merit < best_merit) continue;
      best = {std::move(chain), fusion.part};
      best_merit = merit;
    }
  }
  return best;
}

std::optional<OrderMatcher::Merit> OrderMatcher::merit_of(Timeline::Id id, const std::vector<NodeId>& chain,
                                                          const std::optional<Merit>& rival) const {
  const Timeline::Kernel& kernel = timeline_.kernels[id];
  const Timeline::Signature& signature = signature_of(timeline_, kernel);
  const Node& core = ran_.node(chain.front());
  const bool named_alike = NameIndex::is_inlined_copy(kernel.name, core);
  if (rival && rival->named_alike && !named_alike) return {};
  const OperandFit output = output_fit(signature, analysis_, chain.back());
  // What the engine may have added is taken for a node only on good evidence.
  const bool doubtful = (may_be_layout(kernel.op_type) || is_conversion(kernel)) && !named_alike;
  if (output < (doubtful ? OperandFit::kExact : OperandFit::kUnknown) && kernel.op_type != "Split") return {};
  if (ledger_.origin(core.id) < Origin::kData && !named_alike && core.op_type != kernel.op_type) return {};

  const bool may_skip = !rival || !rival->skips_none || rival->named_alike != named_alike;
  const NodeGroup group =
      ledger_.gather(chain, {id, contractions_of(kernel), kLargestFusion, may_skip ? "" : core.op_type});
  if (!group.complete) return {};
  const auto is_alike = [&](NodeId other) { return ran_.node(other).op_type == core.op_type; };
  const auto moves_only = [&](NodeId other) { return may_be_layout(ran_.node(other).op_type); };
  if (doubtful && !std::ranges::all_of(group.nodes, moves_only)) return {};
  const auto agrees = [&](const Timeline::Operand& operand) {
    return std::ranges::any_of(core.inputs, [&](ValueId input) {
      return input != kAbsent && fit_of(operand, analysis_.fact(input)) == OperandFit::kExact;
    });
  };
  return Merit{named_alike,
               std::ranges::count_if(group.nodes, is_alike) <= 1,
               output,
               std::ranges::count_if(signature.inputs, agrees),
               -deadlines_[chain.back()],
               group.newest_input};
}

}  // namespace onnxscope
