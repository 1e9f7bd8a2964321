#include "onnxscope/engines/onnxruntime/matching/kernel_matcher.h"

#include <algorithm>
#include <array>
#include <string>
#include <tuple>
#include <utility>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/text.h"

namespace onnxscope {
namespace {

constexpr std::array kMergedReshapes{FusionStep{"Reshape Squeeze Unsqueeze", FusionStep::Operands::kAny, true}};
constexpr std::array kRequantization{FusionStep{"QuantizeLinear"}};

bool holds_bytes(DataType type) { return type == DataType::kInt8 || type == DataType::kUint8; }

}  // namespace

KernelMatcher::KernelMatcher(const Timeline& timeline, const Analysis& analysis, const Graph& ran, Anchors anchors)
    : timeline_(timeline),
      analysis_(analysis),
      graph_(ran),
      anchors_(std::move(anchors)),
      names_(ran),
      ledger_(analysis),
      seeds_(plant_seeds()),
      order_(timeline, analysis, ran, ledger_),
      matches_(timeline.kernels.size()) {}

std::vector<KernelMatch> KernelMatcher::match() && {
  const auto count = static_cast<KernelId>(matches_.size());
  for (KernelId id = 0; id < count; ++id) {
    check_interrupt();
    const KernelId holder = timeline_.kernels[id].owner;
    if (holder == Timeline::kNone) {
      place(id, kAbsent);
    } else if (matches_[holder].chief != kAbsent) {
      place(id, matches_[holder].chief);
    }
  }
  for (KernelId id = count - 1; id >= 0; --id) {
    if (matches_[id].role == KernelRole::kUnmatched) share_with_reader(id);
  }
  return std::move(matches_);
}

std::vector<Seed> KernelMatcher::plant_seeds() {
  std::vector<Seed> seeds;
  for (const Timeline::Kernel& kernel : timeline_.kernels) {
    const NodeId owner = kernel.owner == Timeline::kNone ? kAbsent : seeds[kernel.owner].node;
    const bool is_lost = kernel.owner != Timeline::kNone && owner == kAbsent;
    seeds.push_back(is_lost || is_conversion(kernel) ? Seed{} : choose_seed(kernel, owner));
  }
  body_parts_ = find_expansions(timeline_, analysis_, anchors_, seeds);
  for (KernelId id = 0; const BodyPart& part : body_parts_) {
    if (part.place == BodyPart::Place::kLast) seeds[id] = {part.node, part.node, MatchBasis::kOrder};
    ++id;
  }
  // A node goes to the kernel that bears its very name, rather than to a copy.
  for (const bool verbatim : {true, false}) {
    for (KernelId id = 0; id < std::ssize(seeds); ++id) {
      if (seeds[id].node != kAbsent && seeds[id].verbatim == verbatim) ledger_.reserve(seeds[id].node, id);
    }
  }
  return seeds;
}

Seed KernelMatcher::choose_seed(const Timeline::Kernel& kernel, NodeId owner) const {
  const std::vector<Seed> seeds = names_.seeds(kernel, owner);
  if (seeds.empty()) return {};
  return std::ranges::max(seeds, {}, [&](const Seed& seed) {
    const bool may_run = analysis_.concrete.inference.executions[graph_.node(seed.node).scope] != 0;
    return std::pair(output_fit(signature_of(timeline_, kernel), analysis_, seed.last), may_run);
  });
}

void KernelMatcher::place(KernelId id, NodeId owner) {
  const Timeline::Kernel& kernel = timeline_.kernels[id];
  if (const BodyPart& part = body_parts_[id]; part.place == BodyPart::Place::kInner && !is_conversion(kernel)) {
    if (part.node != kAbsent) matches_[id] = {KernelRole::kCompute, MatchBasis::kOrder, {}, part.node, {}};
    return;
  }
  std::vector<ValueId> originals = anchored_values(id, owner);
  std::vector<NodeId> anchored;
  for (const ValueId value : originals) {
    if (value == kAbsent || analysis_.origins[value] == Origin::kStored) continue;
    if (graph_.value(value).producer != kAbsent) anchored.push_back(graph_.value(value).producer);
  }
  KernelChain chain = chain_from_seed(id);
  if (chain.nodes.empty() && anchored.empty()) {
    if (share_with_earlier(id)) return;
    chain = order_.match(id, owner);
  }
  adapt_chain(id, chain);
  // Anchors are certain, so they overrule how far the seed has grown.
  std::vector<NodeId> roots = std::move(chain.nodes);
  if (!anchored.empty() && !roots.empty()) roots.resize(1);
  roots.insert(roots.end(), anchored.begin(), anchored.end());

  KernelMatch& match = matches_[id];
  match.nodes = take_nodes(id, roots);
  const bool has_seed = seeds_[id].node != kAbsent;
  ValueId inferred = kAbsent;  // what the only output holds, where its name does not say
  if (match.nodes.empty() && !has_seed && (is_conversion(kernel) || may_be_layout(kernel.op_type))) {
    match.role = KernelRole::kLayout;
    if (!originals.empty() && !is_among(kernel.op_type, "QuantizeLinear DequantizeLinear")) {
      inferred = anchors_.original_of_input(id);
    }
  } else if (!roots.empty()) {
    match.role = KernelRole::kCompute;
    match.basis = !anchored.empty() ? MatchBasis::kTensor : has_seed ? seeds_[id].basis : MatchBasis::kOrder;
    match.chief = chief_of(id, roots.front());
    split_node_ = chain.part == Fusion::Part::kFirst ? roots.front() : kAbsent;
    const Node& last = graph_.node(roots.back());
    if (split_node_ == kAbsent && last.has_output(0)) inferred = last.outputs[0];
  }
  if (originals.size() == 1 && originals[0] == kAbsent) originals[0] = inferred;
  record_aliases(id, originals);
}

KernelChain KernelMatcher::chain_from_seed(KernelId id) const {
  const Seed& seed = seeds_[id];
  if (seed.node == kAbsent) return {};
  const Timeline::Kernel& kernel = timeline_.kernels[id];
  const std::vector<Fusion> fusions = fusions_of(kernel);
  const Node& node = graph_.node(seed.node);
  std::span<const FusionStep> tail;
  if (contains_any(kernel.name, {"_new_reshape"})) {
    tail = kMergedReshapes;
  } else if (const auto fusion = std::ranges::find(fusions, node.op_type, &Fusion::core); fusion != fusions.end()) {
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

std::vector<NodeId> KernelMatcher::take_nodes(KernelId id, std::span<const NodeId> roots) {
  const Timeline::Kernel& kernel = timeline_.kernels[id];
  const auto is_transpose = [&](NodeId node) { return graph_.node(node).is("Transpose"); };
  const auto is_itself = [&](NodeId node) { return graph_.node(node).op_type == kernel.op_type; };
  if (is_conversion(kernel) && !(kernel.op_type == "ReorderOutput" && std::ranges::all_of(roots, is_transpose)))
    return {};
  const bool is_unfused = std::ranges::any_of(roots, is_itself);
  const bool ends_body =
      is_unnamed(kernel) && std::ranges::any_of(roots, [&](NodeId node) { return ledger_.has_macs(node); });
  std::vector<NodeId> nodes =
      ledger_.gather(roots, {id, std::max(contractions_of(kernel), is_unfused || ends_body ? 1 : 0)}).nodes;
  for (const NodeId node : nodes) ledger_.give(node, id);
  // Transposes on either side of such a kernel were moved, or cancelled one another.
  if (is_unfused && !may_be_layout(kernel.op_type) && kernel.op_type != "Gemm") std::erase_if(nodes, is_transpose);
  std::ranges::sort(nodes);
  return nodes;
}

NodeId KernelMatcher::chief_of(KernelId id, NodeId first_root) const {
  if (matches_[id].nodes.empty()) return first_root;
  const std::vector<Fusion> fusions = fusions_of(timeline_.kernels[id]);
  return std::ranges::max(matches_[id].nodes, {}, [&](NodeId node) {
    const bool is_core = std::ranges::count(fusions, graph_.node(node).op_type, &Fusion::core) > 0;
    return std::tuple(node == seeds_[id].node, is_core, node == first_root);
  });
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
void KernelMatcher::share_with_reader(KernelId id) {
  std::vector<KernelId> readers = anchors_.readers(id);
  for (size_t i = 0; i < readers.size(); ++i) {
    const KernelId reader = readers[i];
    if (matches_[reader].role == KernelRole::kLayout && body_parts_[id].place == BodyPart::Place::kInner)
      std::ranges::copy(anchors_.readers(reader), std::back_inserter(readers));
    if (matches_[reader].chief == kAbsent) continue;
    matches_[id].role = KernelRole::kCompute;
    matches_[id].basis = MatchBasis::kOrder;
    matches_[id].chief = matches_[reader].chief;
    return;
  }
}

std::vector<ValueId> KernelMatcher::anchored_values(KernelId id, NodeId owner) const {
  const NodeId seed = seeds_[id].node;
  const auto is_at_home = [&](ValueId value) {
    const ScopeId scope = graph_.value(value).scope;
    return seed != kAbsent ? scope == graph_.node(seed).scope : graph_.scope(scope).owner == owner;
  };
  const auto only_value_named = [&](std::string_view name) {
    const std::span<const ValueId> values = names_.values(name);
    return std::ranges::count_if(values, is_at_home) == 1 ? *std::ranges::find_if(values, is_at_home) : kAbsent;
  };
  std::vector<ValueId> values;
  for (const Anchors::Output& output : anchors_.outputs(id)) {
    const ValueId direct = only_value_named(output.name);
    values.push_back(direct != kAbsent ? direct : only_value_named(output.converted_name));
  }
  return values;
}

void KernelMatcher::record_aliases(KernelId id, std::span<const ValueId> originals) {
  const std::vector<Timeline::Operand>& operands = signature_of(timeline_, timeline_.kernels[id]).outputs;
  const std::vector<Anchors::Output> outputs = anchors_.outputs(id);
  for (size_t i = 0; i < originals.size(); ++i) {
    if (outputs[i].name.empty() || originals[i] == kAbsent) continue;
    // onnxruntime shifts int8 to uint8, which changes every value.
    const DataType type = analysis_.fact(originals[i]).type;
    if (operands.size() == originals.size() && holds_bytes(type) && type_of(operands[i]) != type) continue;
    anchors_.note_original(id, i, originals[i]);
    matches_[id].aliases.push_back({std::string(outputs[i].name), std::string(graph_.value(originals[i]).name)});
  }
}

}  // namespace onnxscope
