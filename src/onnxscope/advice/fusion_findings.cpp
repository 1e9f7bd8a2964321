#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "onnxscope/advice/families.h"
#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/units.h"
#include "onnxscope/rewrite/patterns/patterns.h"

// Near matches count too: they cost as much, and what keeps them from matching is often what keeps an engine from
// fusing them.
namespace onnxscope {
namespace {

class AnalysisView final : public GraphView {
 public:
  explicit AnalysisView(const Analysis& analysis) : analysis_(analysis), graph_(*analysis.graph) {}

  const Fact& fact(ValueId value) const override { return analysis_.fact(value); }
  const Tensor* constant(ValueId value) const override {
    return value == kAbsent ? nullptr : fact(value).constant.get();
  }
  const Node* producer(ValueId value) const override {
    return value == kAbsent ? nullptr : shown(graph_.value(value).producer);
  }
  const Node* sole_reader(ValueId value) const override {
    return reads(value) == 1 && !graph_.value(value).is_output ? shown(graph_.consumers(value)[0]) : nullptr;
  }
  size_t reads(ValueId value) const override {
    return graph_.consumers(value).size() + (graph_.value(value).is_output ? 1 : 0);
  }

  // Standard nodes that run.
  const Node* shown(NodeId id) const {
    if (id == kAbsent || analysis_.concrete.runs[graph_.node(id).scope] == 0) return nullptr;
    const Node& node = graph_.node(id);
    return node.domain.empty() && node.has_input(0) && node.has_output(0) ? &node : nullptr;
  }

 private:
  const Analysis& analysis_;
  const Graph& graph_;
};

std::optional<Occurrence> attention_at(const GraphView& view, const Node& node) {
  std::optional<Occurrence> found = find_attention(view, node, Likeness::kNear);
  const Node* merging = found ? view.sole_reader(node.outputs[0]) : nullptr;
  if (merging != nullptr && merging->is("Transpose")) found->nodes.push_back(merging);
  return found;
}

std::optional<Occurrence> normalization_at(const GraphView& view, const Node& node) {
  return find_normalization(view, node, Likeness::kNear);
}

template <GatedActivation::Kind kKind>
std::optional<Occurrence> gelu_at(const GraphView& view, const Node& node) {
  std::optional<GatedActivation> found = find_gated_activation(view, node, Likeness::kNear);
  return found && found->kind == kKind ? std::optional<Occurrence>(std::move(*found)) : std::nullopt;
}

// A computation that engines have one kernel for.
struct FusiblePattern {
  std::string_view kind, title, fused_op_type;
  int first_opset;
  std::optional<Occurrence> (*find)(const GraphView&, const Node&);
};

constexpr std::array<FusiblePattern, 4> kFusiblePatterns = {{
    {"unfused-attention", "Attention", "Attention", 23, attention_at},
    {"unfused-layer-norm", "Layer normalisation", "LayerNormalization", 17, normalization_at},
    {"unfused-gelu", "GELU", "Gelu", 20, gelu_at<GatedActivation::Kind::kGelu>},
    {"unfused-gelu", "GELU's tanh form", "Gelu", 20, gelu_at<GatedActivation::Kind::kGeluTanh>},
}};

std::vector<int64_t> kernel_of_each_node(const Report& report, const Graph& graph) {
  std::vector<int64_t> positions(graph.nodes().size(), kAbsent);
  for (int64_t position = 0; position < std::ssize(report.kernels); ++position) {
    for (const int64_t node : report.kernels[position].nodes) positions[node] = position;
  }
  return positions;
}

// A near match may end at several nodes. An exact one is preferred, and otherwise the longest.
std::map<NodeId, Occurrence> occurrences_of(const FusiblePattern& pattern, const Analysis& analysis) {
  const AnalysisView view(analysis);
  const auto merit = [](const Occurrence& found) { return std::pair(found.objection.empty(), found.nodes.size()); };
  std::map<NodeId, Occurrence> by_chief;
  for (const Node& node : analysis.graph->nodes()) {
    const std::optional<Occurrence> found = view.shown(node.id) != nullptr ? pattern.find(view, node) : std::nullopt;
    if (!found) continue;
    Occurrence& best = by_chief.try_emplace(found->chief->id, *found).first->second;
    if (merit(*found) > merit(best)) best = *found;
  }
  return by_chief;
}

// On a CPU, fusing attention has lost as often as it has won: docs/benchmarks.md.
std::string fusing_remedy(const FindingSearch& search, const FusiblePattern& pattern, int opset, bool is_usual,
                          bool on_cpu) {
  if (on_cpu && pattern.find == attention_at)
    return "On a CPU a fused kernel is often no faster, so change the model only if a measurement says so";
  const std::string engines_own = on_cpu ? "" : or_else(search.habits().to_fuse);
  if (opset < pattern.first_opset) {
    return fmt::format("Export with opset {} or later, so that it is one {} node{}", pattern.first_opset,
                       pattern.fused_op_type, engines_own);
  }
  const bool can_be_formed = is_usual && pattern.find != attention_at;
  return fmt::format("Make it one {} node{}{}", pattern.fused_op_type, can_be_formed ? ", as rewriting does" : "",
                     engines_own);
}

void find_unfused(FindingSearch& search, const Analysis& analysis, const FusiblePattern& pattern) {
  const std::vector<int64_t> kernel_of = kernel_of_each_node(search.report(), *analysis.graph);
  std::set<int64_t> passes;  // over the data, apart from the products, which a fused kernel has to compute too
  int64_t places = 0;
  int opset = 0;
  double saving_us = 0;
  std::string objection;
  for (const auto& [chief, found] : occurrences_of(pattern, analysis)) {
    if (kernel_of[chief] == kAbsent || search.kernel(kernel_of[chief]).op_type != found.chief->op_type) continue;
    double all_us = 0, dearest_us = 0;
    for (const Node* member : found.nodes) {
      const int64_t position = kernel_of[member->id];
      if (position == kAbsent || search.is_blamed(position) || search.kernel(position).macs > 0) continue;
      if (!passes.insert(position).second) continue;
      all_us += search.time_of(search.kernel(position));
      dearest_us = std::max(dearest_us, search.time_of(search.kernel(position)));
    }
    opset = found.chief->opset;
    places += all_us > 0 ? 1 : 0;
    saving_us += all_us - dearest_us;  // one pass remains
    if (objection.empty() && !found.objection.empty()) objection = ". It is not in the usual form: " + found.objection;
  }
  if (!search.matters(saving_us, 0.03)) return;
  const KernelPositions kernels(passes.begin(), passes.end());
  search.add({std::string(pattern.kind),
              fmt::format("{} runs as separate steps in {} ({}){}", pattern.title, counted(places, "place"),
                          search.evidence(kernels), objection),
              fusing_remedy(search, pattern, opset, objection.empty(),
                            search.kernel(kernels.front()).device != DeviceKind::kGpu),
              saving_us, kernels},
             search.invocation().command("tune"));
}

}  // namespace

void find_unfused_patterns(FindingSearch& search, const Analysis& analysis) {
  for (const FusiblePattern& pattern : kFusiblePatterns) find_unfused(search, analysis, pattern);
}

}  // namespace onnxscope
