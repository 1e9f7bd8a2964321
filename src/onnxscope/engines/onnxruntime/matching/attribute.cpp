#include "onnxscope/engines/onnxruntime/matching/attribute.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "onnxscope/analysis/twins.h"
#include "onnxscope/engines/onnxruntime/matching/fusions.h"
#include "onnxscope/engines/onnxruntime/matching/kernel_matcher.h"
#include "onnxscope/engines/onnxruntime/matching/operand_fit.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/graph/attributes.h"

namespace onnxscope {
namespace {

struct MatchTally {
  int64_t total = 0, matched = 0, misshapen = 0;
  int64_t impossible = 0;  // misshapen for any inputs

  // Unknown fusions leave a few kernels unmatched. Another model leaves many.
  bool mostly_matched() const { return (matched - impossible) * 4 >= total * 3; }
  bool mostly_well_shaped() const { return misshapen * 4 <= matched; }
};

// How far the kernels bear out that the trace is of this model.
struct TraceAgreement {
  MatchTally all, contractions;
  int64_t partitions = 0;
};

// For a kernel whose output differs from the node's: whether other inputs could not account for that.
bool is_impossible(const Timeline::Signature& signature, const Analysis& analysis, NodeId id) {
  const Node& node = analysis.graph->node(id);
  if (!analysis.symbolic) return true;
  return node.has_output(0) &&
         lacks_fixed_size(signature.outputs[0], analysis.symbolic->inference.facts[node.outputs[0]]);
}

TraceAgreement agreement_of(const Timeline& timeline, const Analysis& analysis, const Attribution& attribution) {
  TraceAgreement agreement;
  for (size_t i = 0; i < timeline.kernels.size(); ++i) {
    const Timeline::Kernel& kernel = timeline.kernels[i];
    const KernelMatch& match = attribution.kernels[i];
    agreement.partitions += is_partition(kernel) ? 1 : 0;
    if (match.role == KernelRole::kLayout || is_partition(kernel)) continue;
    const auto differs = [&](NodeId node) {
      return output_fit(signature_of(timeline, kernel), analysis, node) == OperandFit::kDiffers;
    };
    const bool misshapen = !match.nodes.empty() && std::ranges::all_of(match.nodes, differs);
    const bool impossible = misshapen && is_impossible(signature_of(timeline, kernel), analysis, match.chief);
    const auto count = [&](MatchTally& tally) {
      ++tally.total;
      tally.matched += match.role == KernelRole::kCompute ? 1 : 0;
      tally.misshapen += misshapen ? 1 : 0;
      tally.impossible += impossible ? 1 : 0;
    };
    count(agreement.all);
    if (can_contract(kernel.op_type)) count(agreement.contractions);
  }
  return agreement;
}

// A trace of a smaller model of the same family agrees in every kernel, but leaves the deeper layers over.
bool leaves_contractions_over(const Analysis& analysis, const Attribution& attribution) {
  const std::vector<NodeId> twins = find_twins(analysis);
  std::vector<bool> placed(twins.size());
  for (const KernelMatch& match : attribution.kernels) {
    for (const NodeId node : match.nodes) placed[twins[node]] = true;
  }
  MatchTally tally;
  for (const NodeId id : analysis.graph->main().nodes) {
    const Node& node = analysis.graph->node(id);
    if (!can_contract(node.op_type) || !node.has_output(0) || analysis.origins[node.outputs[0]] != Origin::kData)
      continue;
    ++tally.total;
    tally.matched += placed[twins[id]] ? 1 : 0;
  }
  return !tally.mostly_matched();
}

void disown(Attribution& attribution, std::string_view evidence) {
  std::ranges::fill(attribution.kernels, KernelMatch{});
  attribution.warnings.push_back(
      {"different-model",
       fmt::format(
           "the trace seems to be of a different model: {}. No kernel is tied to a node. Give the model that was run",
           evidence)});
}

void judge_agreement(const Timeline& timeline, const Analysis& analysis, Attribution& attribution) {
  const auto [all, contractions, partitions] = agreement_of(timeline, analysis, attribution);
  const bool well_shaped = all.mostly_well_shaped() && contractions.mostly_well_shaped();

  const bool shows_whole_run =
      partitions == 0 && all.matched == all.total &&
      std::ranges::count(timeline.runs, Timeline::Outcome::kCompleted, &Timeline::Run::outcome) > 0;
  if (!all.mostly_matched() || !contractions.mostly_matched()) {
    disown(attribution,
           fmt::format("only {} of its {} kernels agree with a node", all.matched - all.misshapen, all.total));
  } else if (shows_whole_run && leaves_contractions_over(analysis, attribution)) {
    disown(attribution, "many of this model's convolutions and products never ran");
  } else if (!well_shaped) {
    attribution.warnings.push_back(
        {"different-shapes", fmt::format("{} of {} kernels ran on other shapes than their nodes have, so their MACs "
                                         "and rates are wrong. Give the inputs' shapes with --shape",
                                         all.misshapen, all.matched)});
  }
  if (partitions > 0) {
    attribution.warnings.push_back(
        {"compiled-partition", fmt::format("the provider compiled parts of the model ({}), and the trace does not say "
                                           "which nodes they hold: their time is unmatched",
                                           partitions)});
  }
}

// On the CPU, MatMulNBits quantises its input at accuracy level 4. onnxruntime gives that level to those that it makes
// itself, of a MatMul and its weight's DequantizeLinear.
void mark_integer_products(const Timeline& timeline, const Graph& graph, Attribution& attribution) {
  for (size_t i = 0; i < timeline.kernels.size(); ++i) {
    const Timeline::Kernel& kernel = timeline.kernels[i];
    KernelMatch& match = attribution.kernels[i];
    if (kernel.op_type != "MatMulNBits" || kernel.device != DeviceKind::kCpu || match.chief == kAbsent) continue;
    const Node& chief = graph.node(match.chief);
    const AttributeProto* level = Attributes(chief).find("accuracy_level");
    if (chief.op_type != kernel.op_type || (level != nullptr && level->i == 4)) match.arithmetic = DataType::kInt8;
  }
}

}  // namespace

Attribution attribute(const Timeline& timeline, const Analysis& analysis, const Graph& ran, const Graph* optimized) {
  Attribution attribution;
  Anchors anchors(timeline, optimized);
  if (optimized != nullptr && !anchors.has_graph()) {
    attribution.warnings.push_back({"different-optimized-model",
                                    "the optimised model lacks kernels that the trace has, and was left aside. Save "
                                    "it from the session that is profiled"});
  }
  attribution.kernels = KernelMatcher(timeline, analysis, ran, std::move(anchors)).match();
  judge_agreement(timeline, analysis, attribution);
  mark_integer_products(timeline, *analysis.graph, attribution);
  return attribution;
}

}  // namespace onnxscope
