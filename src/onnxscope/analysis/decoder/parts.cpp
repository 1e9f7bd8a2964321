#include "onnxscope/analysis/decoder/parts.h"

#include <algorithm>

namespace onnxscope {
namespace {

class PartFinder {
 public:
  PartFinder(const Analysis& step, const Decoder& decoder)
      : step_(step),
        graph_(*step.graph),
        decoder_(decoder),
        cache_in_(graph_.values().size(), kAbsent),
        is_scores_(graph_.values().size()),
        parts_{.of_node = std::vector(graph_.nodes().size(), StepPart::kOther),
               .readers = std::vector(decoder.caches.size(), kAbsent)} {
    for (int32_t index = 0; const Decoder::Cache& cache : decoder.caches) cache_in_[cache.past.value] = index++;
  }

  StepParts find() && {
    for (ScopeId scope = 0; scope < std::ssize(graph_.scopes()); ++scope) {
      if (step_.concrete.runs[scope] == 0) continue;
      for (const NodeId id : graph_.scope(scope).nodes) parts_.of_node[id] = part_of(graph_.node(id));
    }
    return std::move(parts_);
  }

 private:
  bool is_weight(ValueId value) const { return value != kAbsent && step_.origins[value] <= Origin::kConstant; }

  // Such as the experts' weights that a router chose.
  bool is_taken_from_weights(ValueId value) const {
    for (int steps = 0; steps < 8 && value != kAbsent && !is_weight(value); ++steps) {
      const NodeId producer = graph_.value(value).producer;
      if (producer == kAbsent || step_.concrete.inference.costs[producer].flops != 0) return false;
      value = graph_.node(producer).has_input(0) ? graph_.node(producer).inputs[0] : kAbsent;
    }
    return is_weight(value);
  }

  int32_t cache_read_by(const Node& node) const {
    const auto holds_cache = [&](ValueId input) { return input != kAbsent && cache_in_[input] != kAbsent; };
    const auto found = std::ranges::find_if(node.inputs, holds_cache);
    return found != node.inputs.end() ? cache_in_[*found] : kAbsent;
  }

  bool only_scales(const Node& node) const {
    const auto is_single = [&](ValueId input) { return input != kAbsent && step_.fact(input).elements() == 1; };
    return node.op_type.ends_with("uantizeLinear") || node.is("Cast") ||
           ((node.is("Mul") || node.is("Div")) && std::ranges::any_of(node.inputs, is_single));
  }

  void note_reader(const Node& node) {
    for (const ValueId input : node.inputs) {
      if (input != kAbsent && cache_in_[input] != kAbsent) parts_.readers[cache_in_[input]] = node.id;
    }
  }

  StepPart part_of(const Node& node) {
    if (!node.has_output(0) || step_.origins[node.outputs[0]] != Origin::kData || node.is("If"))
      return StepPart::kOther;
    const NodeCost& cost = step_.concrete.inference.costs[node.id];
    const int32_t cache = cache_read_by(node);
    if (cache != kAbsent && !cost.why_unknown && (cost.flops == 0 || only_scales(node))) return copy_of(node, cache);
    note_reader(node);
    if (node.op_type.ends_with("Attention")) return StepPart::kAttention;
    const bool multiplies = !cost.why_unknown && cost.macs != 0;
    if (multiplies && std::ranges::any_of(node.inputs, [&](ValueId input) { return is_taken_from_weights(input); }))
      return StepPart::kWeights;
    const bool reads_scores =
        std::ranges::any_of(node.inputs, [&](ValueId input) { return input != kAbsent && is_scores_[input]; });
    is_scores_[node.outputs[0]] = multiplies ? !reads_scores && leads_to_softmax(node) : reads_scores;
    return reads_scores || is_scores_[node.outputs[0]] ? StepPart::kAttention : StepPart::kOther;
  }

  bool leads_to_softmax(const Node& product) const {
    constexpr size_t kMostVisits = 32;
    std::vector<NodeId> reached{product.id};
    for (size_t next = 0; next < std::min(reached.size(), kMostVisits); ++next) {
      const Node& node = graph_.node(reached[next]);
      if (node.is("Softmax") || node.is("Exp")) return true;
      const bool goes_on = node.has_output(0) && step_.origins[node.outputs[0]] == Origin::kData &&
                           (next == 0 || step_.concrete.inference.costs[node.id].macs == 0);
      if (goes_on) std::ranges::copy(graph_.consumers(node.outputs[0]), std::back_inserter(reached));
    }
    return false;
  }

  StepPart copy_of(const Node& node, int32_t cache) {
    if (decoder_.caches[cache].kind == CacheKind::kRecurrent) return StepPart::kOther;
    for (const ValueId output : node.outputs) {
      if (output != kAbsent) cache_in_[output] = cache;
    }
    const bool repeats = (node.is("Expand") || node.is("Tile") || node.is("Gather")) && node.has_input(0) &&
                         surely_less(step_.fact(node.inputs[0]).elements(), step_.fact(node.outputs[0]).elements());
    if (repeats) parts_.repeating.push_back(node.id);
    return StepPart::kCacheCopy;
  }

  const Analysis& step_;
  const Graph& graph_;
  const Decoder& decoder_;
  std::vector<int32_t> cache_in_;  // of each value: the position of the cache that it is a copy of
  std::vector<bool> is_scores_;
  StepParts parts_;
};

}  // namespace

StepParts find_step_parts(const Analysis& step, const Decoder& decoder) { return PartFinder(step, decoder).find(); }

}  // namespace onnxscope
