#include "onnxscope/profile/matching/kernel_matcher.h"

#include <algorithm>
#include <array>
#include <utility>

#include "onnxscope/base/interrupt.h"

namespace onnxscope {
namespace {

constexpr std::array kRequantization{FusionStep{"QuantizeLinear"}};

bool holds_bytes(DataType type) { return type == DataType::kInt8 || type == DataType::kUint8; }

}  // namespace

KernelMatcher::KernelMatcher(const Timeline& timeline, const Analysis& analysis, const Graph& ran,
                             const Graph* optimized, std::vector<NodeId> optimized_nodes)
    : timeline_(timeline),
      analysis_(analysis),
      graph_(ran),
      optimized_(optimized),
      optimized_nodes_(std::move(optimized_nodes)),
      kernels_of_optimized_(optimized != nullptr ? optimized->nodes().size() : 0, Timeline::kNone),
      originals_(optimized != nullptr ? optimized->values().size() : 0, kAbsent),
      names_(ran),
      ledger_(analysis),
      order_(timeline, analysis, ran, ledger_),
      matches_(timeline.kernels.size()) {
  for (KernelId id = 0; id < std::ssize(matches_); ++id) {
    if (optimized_nodes_[id] != kAbsent) kernels_of_optimized_[optimized_nodes_[id]] = id;
  }
}

std::vector<KernelMatch> KernelMatcher::match() && {
  plant_seeds();
  const auto count = static_cast<KernelId>(matches_.size());
  for (KernelId id = 0; id < count; ++id) {
    check_interrupt();
    place(id);
  }
  for (KernelId id = count - 1; id >= 0; --id) {
    if (matches_[id].role == KernelRole::kUnmatched) share_with_consumer(id);
    std::ranges::sort(matches_[id].nodes);
  }
  return std::move(matches_);
}

void KernelMatcher::plant_seeds() {
  for (const Timeline::Kernel& kernel : timeline_.kernels) {
    const NodeId owner = kernel.owner == Timeline::kNone ? kAbsent : seeds_[kernel.owner].node;
    const bool is_lost = kernel.owner != Timeline::kNone && owner == kAbsent;
    seeds_.push_back(is_lost || is_conversion(kernel) ? Seed{} : choose_seed(kernel, owner));
  }
  // A node goes to the kernel that bears its very name, rather than to a copy.
  for (const bool verbatim : {true, false}) {
    for (KernelId id = 0; id < std::ssize(seeds_); ++id) {
      if (seeds_[id].node != kAbsent && seeds_[id].verbatim == verbatim) ledger_.reserve(seeds_[id].node, id);
    }
  }
}

Seed KernelMatcher::choose_seed(const Timeline::Kernel& kernel, NodeId owner) const {
  const std::vector<Seed> seeds = names_.seeds(kernel, owner);
  if (seeds.empty()) return {};
  return std::ranges::max(seeds, {}, [&](const Seed& seed) {
    const bool may_run = analysis_.concrete.runs[graph_.node(seed.node).scope] != 0;
    return std::pair(may_run, output_fit(signature_of(timeline_, kernel), analysis_, seed.last));
  });
}

void KernelMatcher::place(KernelId id) {
  const Timeline::Kernel& kernel = timeline_.kernels[id];
  KernelMatch& match = matches_[id];
  const NodeId owner = kernel.owner == Timeline::kNone ? kAbsent : matches_[kernel.owner].chief;
  if (kernel.owner != Timeline::kNone && owner == kAbsent) return;
  std::vector<ValueId> originals = anchors_of(id, owner);
  std::vector<NodeId> anchored;
  for (const ValueId value : originals) {
    if (value != kAbsent && graph_.value(value).producer != kAbsent) anchored.push_back(graph_.value(value).producer);
  }

  KernelChain chain = chain_from_seed(id);
  if (chain.nodes.empty() && anchored.empty() && !is_conversion(kernel)) {
    if (share_with_earlier(id)) return;
    chain = order_.match(id, owner);
  }
  adapt_chain(id, chain);
  // Anchors are certain, so they overrule how far the seed has grown.
  std::vector<NodeId> roots = chain.nodes;
  if (!anchored.empty()) roots.resize(std::min<size_t>(roots.size(), 1));
  roots.insert(roots.end(), anchored.begin(), anchored.end());
  if (!is_conversion(kernel)) {
    const bool is_contraction = !chain.nodes.empty() && ledger_.has_macs(chain.nodes.front());
    const bool is_itself =
        std::ranges::any_of(roots, [&](NodeId n) { return graph_.node(n).op_type == kernel.op_type; });
    const int contractions = std::max(contractions_of(kernel), is_contraction || is_itself ? 1 : 0);
    match.nodes = ledger_.gather(roots, {id, contractions}).nodes;
    for (const NodeId node : match.nodes) ledger_.give(node, id);
  }

  const bool has_seed = seeds_[id].node != kAbsent;
  if (match.nodes.empty() && !has_seed && (is_conversion(kernel) || may_be_layout(kernel.op_type))) {
    match.role = KernelRole::kLayout;
    const bool keeps_values = !kernel.op_type.ends_with("Linear");
    if (!originals.empty() && originals[0] == kAbsent && keeps_values) originals[0] = original_of_input(id);
  } else if (!roots.empty()) {
    split_node_ = kAbsent;
    match.role = KernelRole::kCompute;
    match.chief = match.nodes.empty() ? roots.front() : chief_of(id, chain);
    match.basis = !anchored.empty() ? MatchBasis::kTensor : has_seed ? seeds_[id].basis : MatchBasis::kOrder;
    if (chain.part == Fusion::Part::kFirst) {
      split_node_ = chain.nodes.front();
    } else if (anchored.empty() && originals.size() == 1 && graph_.node(roots.back()).has_output(0)) {
      originals[0] = graph_.node(roots.back()).outputs[0];
    }
  }
  record_aliases(id, std::move(originals));
}

KernelChain KernelMatcher::chain_from_seed(KernelId id) const {
  const Seed& seed = seeds_[id];
  if (seed.node == kAbsent) return {};
  const Timeline::Kernel& kernel = timeline_.kernels[id];
  const std::vector<Fusion> fusions = fusions_of(kernel);
  const Node& node = graph_.node(seed.node);
  std::span<const FusionStep> tail;
  if (const auto fusion = std::ranges::find(fusions, node.op_type, &Fusion::core); fusion != fusions.end()) {
    tail = fusion->tail;
  } else {
    // It is named after a node in the middle of its fusion, as a LayerNormalization is after its Mul.
    for (const Fusion& other : fusions) {
      const auto step = std::find_if(other.tail.rbegin(), other.tail.rend(),
                                     [&](const FusionStep& s) { return is_among(node.op_type, s.op_types); });
      if (step != other.tail.rend()) tail = {step.base(), other.tail.end()};
    }
  }
  std::vector<NodeId> nodes = ledger_.grow(seed.node, tail);
  if (std::ranges::count(nodes, seed.last) == 0) nodes = {seed.node, seed.last};
  return {std::move(nodes)};
}

// What the table of fusions cannot say.
void KernelMatcher::adapt_chain(KernelId id, KernelChain& chain) const {
  if (chain.nodes.empty()) return;
  const Timeline::Kernel& kernel = timeline_.kernels[id];
  const Node& last = graph_.node(chain.nodes.back());
  const Timeline::Signature& signature = signature_of(timeline_, kernel);
  if (kernel.op_type == "Split" && !last.is("Split") && last.has_input(0)) {
    for (const NodeId sibling : graph_.consumers(last.inputs[0])) {
      if (graph_.node(sibling).op_type == last.op_type && ledger_.is_free(sibling)) chain.nodes.push_back(sibling);
    }
  } else if (last.is("HardSwish") && chain.nodes.size() > 1) {
    // Older releases expand it, rather than fuse it.
    const auto later = timeline_.kernels.begin() + id + 1;
    const auto next = std::find_if_not(later, timeline_.kernels.end(), &is_conversion);
    if (next != timeline_.kernels.end() && next->op_type == "HardSigmoid") chain.nodes.pop_back();
  } else if (!signature.outputs.empty() && holds_bytes(type_of(signature.outputs[0])) && last.has_output(0) &&
             !holds_bytes(analysis_.fact(last.outputs[0]).type)) {
    // It works on quantised values, and the nodes around it were dropped.
    const std::vector<NodeId> grown = ledger_.grow(last.id, kRequantization);
    chain.nodes.insert(chain.nodes.end(), grown.begin() + 1, grown.end());
  }
}

bool KernelMatcher::share_with_earlier(KernelId id) {
  const Timeline::Kernel& kernel = timeline_.kernels[id];
  if (split_node_ == kAbsent) return false;
  for (const Fusion& fusion : fusions_of(kernel)) {
    if (fusion.part != Fusion::Part::kLater || fusion.core != graph_.node(split_node_).op_type) continue;
    matches_[id] = {KernelRole::kCompute, MatchBasis::kOrder, {}, split_node_, {}};
    return true;
  }
  return false;
}

// A kernel without a node of its own, whose result goes into a matched one, does a part of that one's work.
void KernelMatcher::share_with_consumer(KernelId id) {
  if (optimized_nodes_[id] == kAbsent) return;
  for (const ValueId output : optimized_->node(optimized_nodes_[id]).outputs) {
    if (output == kAbsent) continue;
    for (const NodeId consumer : optimized_->consumers(output)) {
      const KernelId reader = kernels_of_optimized_[consumer];
      if (reader == Timeline::kNone || matches_[reader].chief == kAbsent) continue;
      KernelMatch& match = matches_[id];
      match.role = KernelRole::kCompute;
      match.basis = MatchBasis::kOrder;
      match.chief = matches_[reader].chief;
      return;
    }
  }
}

NodeId KernelMatcher::chief_of(KernelId id, const KernelChain& chain) const {
  const std::vector<Fusion> fusions = fusions_of(timeline_.kernels[id]);
  return std::ranges::max(matches_[id].nodes, {}, [&](NodeId node) {
    const bool is_seed = !chain.nodes.empty() && node == chain.nodes.front();
    return std::pair(is_seed, std::ranges::count(fusions, graph_.node(node).op_type, &Fusion::core) > 0);
  });
}

std::vector<ValueId> KernelMatcher::anchors_of(KernelId id, NodeId owner) const {
  std::vector<ValueId> anchors;
  if (optimized_nodes_[id] == kAbsent) return anchors;
  const ScopeId scope = seeds_[id].node == kAbsent ? kAbsent : graph_.node(seeds_[id].node).scope;
  for (const ValueId output : optimized_->node(optimized_nodes_[id]).outputs) {
    ValueId& anchor = anchors.emplace_back(kAbsent);
    if (output == kAbsent) continue;
    anchor = anchor_of(output, scope, owner);
    for (const NodeId consumer : optimized_->consumers(output)) {
      const KernelId reader = kernels_of_optimized_[consumer];
      if (anchor != kAbsent || reader == Timeline::kNone || !is_conversion(timeline_.kernels[reader])) continue;
      const Node& conversion = optimized_->node(consumer);
      if (conversion.has_output(0)) anchor = anchor_of(conversion.outputs[0], scope, owner);
    }
  }
  return anchors;
}

// `scope` is kAbsent where it is not known.
ValueId KernelMatcher::anchor_of(ValueId output, ScopeId scope, NodeId owner) const {
  ValueId found = kAbsent;
  for (const ValueId value : names_.values(optimized_->value(output).name)) {
    const ScopeId home = graph_.value(value).scope;
    if (scope != kAbsent ? home != scope : graph_.scope(home).owner != owner) continue;
    if (found != kAbsent) return kAbsent;
    found = value;
  }
  return found;
}

ValueId KernelMatcher::original_of_input(KernelId id) const {
  const Node& node = optimized_->node(optimized_nodes_[id]);
  return node.has_input(0) ? originals_[node.inputs[0]] : kAbsent;
}

void KernelMatcher::record_aliases(KernelId id, std::vector<ValueId> originals) {
  const std::vector<Timeline::Operand>& operands = signature_of(timeline_, timeline_.kernels[id]).outputs;
  for (size_t i = 0; i < originals.size(); ++i) {
    const ValueId output = optimized_->node(optimized_nodes_[id]).outputs[i];
    if (output == kAbsent || originals[i] == kAbsent) continue;
    // onnxruntime shifts int8 to uint8, which changes every value.
    const DataType type = analysis_.fact(originals[i]).type;
    if (operands.size() == originals.size() && holds_bytes(type) && type_of(operands[i]) != type) continue;
    originals_[output] = originals[i];
    matches_[id].aliases.push_back(
        {std::string(optimized_->value(output).name), std::string(graph_.value(originals[i]).name)});
  }
}

}  // namespace onnxscope
