#include "onnxscope/profile/attribution.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "onnxscope/profile/matching/fusions.h"
#include "onnxscope/profile/matching/kernel_matcher.h"
#include "onnxscope/profile/matching/operand_fit.h"
#include "onnxscope/profile/matching/optimized_nodes.h"

namespace onnxscope {
namespace {

struct KernelTally {
  int64_t kernels = 0, matched = 0, misshapen = 0;

  // Unknown fusions leave a few kernels unmatched. Another model leaves many.
  bool mostly_matched() const { return matched * 4 >= kernels * 3; }
  bool mostly_well_shaped() const { return misshapen * 4 <= matched; }
};

// How far the kernels bear out that the trace is of this model.
struct TraceAgreement {
  KernelTally all, contractions;
  int64_t partitions = 0;
};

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
    const auto count = [&](KernelTally& tally) {
      ++tally.kernels;
      tally.matched += match.role == KernelRole::kCompute ? 1 : 0;
      tally.misshapen += !match.nodes.empty() && std::ranges::all_of(match.nodes, differs) ? 1 : 0;
    };
    count(agreement.all);
    if (can_contract(kernel.op_type)) count(agreement.contractions);
  }
  return agreement;
}

void judge_agreement(const Timeline& timeline, const Analysis& analysis, Attribution& attribution) {
  const auto [all, contractions, partitions] = agreement_of(timeline, analysis, attribution);
  const bool well_shaped = all.mostly_well_shaped() && contractions.mostly_well_shaped();
  const bool shapes_are_fixed = analysis.inputs.dimensions.empty();
  if (!all.mostly_matched() || !contractions.mostly_matched() || (!well_shaped && shapes_are_fixed)) {
    attribution.kernels.assign(timeline.kernels.size(), {});
    attribution.warnings.push_back(
        {"different-model", fmt::format("the trace seems to be of a different model: only {} of its {} kernels agree "
                                        "with a node, so none is tied to one. Give the model that was run",
                                        all.matched - all.misshapen, all.kernels)});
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

// Nothing where the optimised model is not the one that ran.
std::optional<std::vector<NodeId>> trusted_optimized_nodes(const Timeline& timeline, const Graph& optimized) {
  std::vector<NodeId> nodes = find_optimized_nodes(timeline, optimized);
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i] == kAbsent && timeline.kernels[i].owner == Timeline::kNone) return std::nullopt;
  }
  return nodes;
}

}  // namespace

Attribution attribute(const Timeline& timeline, const Analysis& analysis, const Graph& ran, const Graph* optimized) {
  Attribution attribution;
  std::vector<NodeId> optimized_nodes(timeline.kernels.size(), kAbsent);
  if (optimized != nullptr) {
    if (std::optional<std::vector<NodeId>> nodes = trusted_optimized_nodes(timeline, *optimized)) {
      optimized_nodes = std::move(*nodes);
    } else {
      optimized = nullptr;
      attribution.warnings.push_back({"different-optimized-model",
                                      "the optimised model lacks kernels that the trace has, and was left aside. Save "
                                      "it from the session that is profiled"});
    }
  }
  attribution.kernels = KernelMatcher(timeline, analysis, ran, optimized, std::move(optimized_nodes)).match();
  judge_agreement(timeline, analysis, attribution);
  return attribution;
}

}  // namespace onnxscope
