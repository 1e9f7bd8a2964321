#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "onnxscope/advice/families.h"
#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"

namespace onnxscope {
namespace {

// One node of a chain: any of these operators.
struct ChainLink {
  std::vector<std::string_view> op_types;
  bool optional = false;
};

constexpr bool kOptionalLink = true;

// A computation that engines have one kernel for, as the chains of nodes that lead to and from its telltale operator.
struct FusiblePattern {
  std::string_view kind, title, fused_op_type;
  int first_opset;
  std::string_view telltale;
  std::vector<ChainLink> before, after;  // each from the telltale outwards
};

std::vector<FusiblePattern> fusible_patterns() {
  const ChainLink product{{"MatMul", "Einsum"}}, add{{"Add"}}, multiply{{"Mul"}}, mean{{"ReduceMean"}};
  const ChainLink scale{{"Mul", "Div"}, kOptionalLink}, mask{{"Add", "Where"}, kOptionalLink};
  const ChainLink view{{"Reshape", "Cast", "Identity"}, kOptionalLink}, transpose{{"Transpose"}, kOptionalLink};
  const ChainLink square{{"Pow", "Mul"}};
  return {
      {"unfused-attention",
       "Attention",
       "Attention",
       23,
       "Softmax",
       {view, mask, mask, view, scale, product, scale, transpose},
       {view, view, mask, product, transpose}},
      {"unfused-layer-norm",
       "Layer normalisation",
       "LayerNormalization",
       17,
       "Sqrt",
       {add, mean, square, view, {{"Sub"}, kOptionalLink}, {{"ReduceMean"}, kOptionalLink}},
       {{{"Div", "Reciprocal"}}, view, scale, scale, {{"Add"}, kOptionalLink}}},
      {"unfused-gelu", "GELU", "Gelu", 20, "Erf", {scale}, {add, multiply, scale}},
      {"unfused-gelu",
       "GELU's tanh form",
       "Gelu",
       20,
       "Tanh",
       {multiply, add, multiply, square},
       {add, multiply, scale}},
  };
}

class ChainMatcher {
 public:
  explicit ChainMatcher(const Analysis& analysis) : analysis_(analysis), graph_(*analysis.graph) {}

  // The pattern's nodes; none where it is not there.
  std::vector<NodeId> match(const FusiblePattern& pattern, NodeId telltale) {
    chain_ = {telltale};
    steps_left_ = kMostSteps;
    const bool found = follow(telltale, pattern.before, false) && follow(telltale, pattern.after, true);
    return found ? chain_ : std::vector<NodeId>();
  }

 private:
  static constexpr int kMostSteps = 1000;  // real graphs need a few dozen

  std::vector<NodeId> neighbours(const Node& node, bool forwards) const {
    std::vector<NodeId> found;
    if (forwards && node.has_output(0)) {
      const std::span<const NodeId> consumers = graph_.consumers(node.outputs[0]);
      found.assign(consumers.begin(), consumers.begin() + std::min<ptrdiff_t>(std::ssize(consumers), kMostSteps));
    }
    for (const ValueId input : forwards ? std::span<const ValueId>() : node.inputs) {
      if (input == kAbsent || analysis_.origins[input] != Origin::kData) continue;
      if (graph_.value(input).producer != kAbsent) found.push_back(graph_.value(input).producer);
    }
    return found;
  }

  bool follow(NodeId from, std::span<const ChainLink> links, bool forwards) {
    if (links.empty()) return true;
    for (const NodeId next : neighbours(graph_.node(from), forwards)) {
      if (--steps_left_ < 0) return false;
      if (std::ranges::count(links[0].op_types, graph_.node(next).op_type) == 0) continue;
      chain_.push_back(next);
      if (follow(next, links.subspan(1), forwards)) return true;
      chain_.pop_back();
    }
    return links[0].optional && follow(from, links.subspan(1), forwards);
  }

  const Analysis& analysis_;
  const Graph& graph_;
  std::vector<NodeId> chain_;
  int steps_left_ = 0;
};

std::vector<int64_t> kernel_of_each_node(const Report& report, const Graph& graph) {
  std::vector<int64_t> positions(graph.nodes().size(), kAbsent);
  for (int64_t position = 0; position < std::ssize(report.kernels); ++position) {
    for (const int64_t node : report.kernels[position].nodes) positions[node] = position;
  }
  return positions;
}

std::string or_else(std::string_view remedy) { return remedy.empty() ? "" : fmt::format(", or {}", remedy); }

void find_unfused(FindingSearch& search, const Analysis& analysis, const FusiblePattern& pattern) {
  const std::vector<int64_t> kernel_of = kernel_of_each_node(search.report(), *analysis.graph);
  ChainMatcher matcher(analysis);
  std::set<int64_t> passes;  // over the data, apart from the products, which a fused kernel has to compute too
  int64_t places = 0;
  double saving_us = 0;
  for (const Node& node : analysis.graph->nodes()) {
    if (!node.is(pattern.telltale) || kernel_of[node.id] == kAbsent) continue;
    if (search.kernel(kernel_of[node.id]).op_type != pattern.telltale) continue;
    double all_us = 0, dearest_us = 0;
    for (const NodeId member : matcher.match(pattern, node.id)) {
      const int64_t position = kernel_of[member];
      if (position == kAbsent || search.is_blamed(position) || search.kernel(position).macs > 0) continue;
      if (!passes.insert(position).second) continue;
      all_us += search.time_of(search.kernel(position));
      dearest_us = std::max(dearest_us, search.time_of(search.kernel(position)));
    }
    places += all_us > 0 ? 1 : 0;
    saving_us += all_us - dearest_us;  // one pass remains
  }
  if (!search.matters(saving_us, 0.03)) return;
  const KernelPositions kernels(passes.begin(), passes.end());
  search.add({std::string(pattern.kind),
              fmt::format("{} runs as separate steps in {} ({})", pattern.title, counted(places, "place"),
                          search.evidence(kernels)),
              fmt::format("Export with opset {} or later, so that it is one {} node{}", pattern.first_opset,
                          pattern.fused_op_type, or_else(search.habits().to_fuse)),
              saving_us, kernels});
}

// The most that the outputs of a kernel's nodes depend on.
Origin origin_of_kernel(const Report::Kernel& kernel, const Analysis& analysis) {
  Origin origin = kernel.nodes.empty() ? Origin::kData : Origin::kStored;
  for (const int64_t node : kernel.nodes) {
    for (const ValueId output : analysis.graph->node(static_cast<NodeId>(node)).outputs) {
      if (output != kAbsent) origin = std::max(origin, analysis.origins[output]);
    }
  }
  return origin;
}

void find_dequantized_weights(FindingSearch& search, const Analysis& analysis) {
  const KernelPositions kernels = search.select([&](const Report::Kernel& kernel) {
    return kernel.op_type == "DequantizeLinear" && origin_of_kernel(kernel, analysis) <= Origin::kConstant;
  });
  if (!search.matters(search.time_of(kernels), 0.03)) return;
  search.add({"weights-dequantized", fmt::format("Weights are dequantised on every run ({})", search.evidence(kernels)),
              "Quantise the activations too, so that integer kernels take these weights" +
                  or_else(search.habits().to_dequantize_once),
              search.time_of(kernels), kernels});
}

void find_shape_arithmetic(FindingSearch& search, const Analysis& analysis) {
  std::vector<std::string> names;
  names.reserve(analysis.inputs.dimensions.size());
  for (const InputDimension& dimension : analysis.inputs.dimensions) names.push_back(dimension.name);
  const KernelPositions kernels = search.select(
      [&](const Report::Kernel& kernel) { return origin_of_kernel(kernel, analysis) == Origin::kShapes; });
  if (names.empty() || !search.matters(search.time_of(kernels), 0.05)) return;
  search.add({"shape-arithmetic",
              fmt::format("Values that depend only on the inputs' shapes are computed on every run ({})",
                          search.evidence(kernels)),
              fmt::format("Fix {} when exporting{}, so that the engine folds them", list_of(names, 4),
                          or_else(search.habits().to_fix_sizes)),
              search.time_of(kernels), kernels});
}

}  // namespace

void find_graph_faults(FindingSearch& search, const Analysis& analysis) {
  find_dequantized_weights(search, analysis);
  find_shape_arithmetic(search, analysis);
  for (const FusiblePattern& pattern : fusible_patterns()) find_unfused(search, analysis, pattern);
}

void find_duplicate_weights(FindingSearch& search) {
  const Report::Weight* largest = nullptr;
  int64_t copies = 0, bytes = 0, all_bytes = 0;
  for (const Report::Weight& weight : search.report().weights) {
    all_bytes += weight.bytes;
    if (weight.duplicate_of.empty()) continue;
    if (largest == nullptr) largest = &weight;
    ++copies;
    bytes += weight.bytes;
  }
  if (largest == nullptr || bytes < std::max<int64_t>(all_bytes / 20, 64 << 10)) return;
  search.add({.kind = "duplicate-weights",
              .message = fmt::format("{} of the weights are stored twice ({}; '{}' equals '{}')", bytes_text(bytes),
                                     counted(copies, "tensor"), largest->value.name, largest->duplicate_of),
              .remedy = "Keep one initializer and let every node read it, which saves memory and loading time"});
}

}  // namespace onnxscope
