#include <fmt/format.h>

#include <algorithm>

#include "onnxscope/advice/families.h"
#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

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
  const bool has_quantized_activations = std::ranges::any_of(analysis.graph->nodes(), [&](const Node& node) {
    return node.is("QuantizeLinear") && node.has_input(0) && analysis.origins[node.inputs[0]] == Origin::kData;
  });
  search.add({"weights-dequantized", fmt::format("Weights are dequantised on every run ({})", search.evidence(kernels)),
              (has_quantized_activations ? "Store in float those that no integer kernel takes"
                                         : "Quantise the activations too, so that integer kernels take these weights") +
                  or_else(search.habits().to_dequantize_once),
              search.time_of(kernels), kernels},
             search.invocation().command("tune"));
}

// Before IR version 4 every initializer had to be listed, so engines take those for constants.
void find_listed_initializers(FindingSearch& search, const Analysis& analysis) {
  const Graph& graph = *analysis.graph;
  if (!search.habits().leaves_listed_initializers_open || graph.model().ir_version < 4) return;
  std::vector<bool> reads_one(graph.nodes().size());
  int64_t listed = 0;
  for (const ValueId value : graph.main().defaulted) {
    if (analysis.origins[value] == Origin::kData) continue;  // the run replaced it
    ++listed;
    for (const NodeId reader : graph.consumers(value)) reads_one[reader] = true;
  }
  const KernelPositions kernels = search.select([&](const Report::Kernel& kernel) {
    return listed > 0 && (origin_of_kernel(kernel, analysis) <= Origin::kConstant ||
                          std::ranges::any_of(kernel.nodes, [&](int64_t node) { return reads_one[node]; }));
  });
  double saving_us = 0;
  for (const int64_t position : kernels) {
    const Report::Kernel& kernel = search.kernel(position);
    const bool stays = kernel.macs > 0 && origin_of_kernel(kernel, analysis) > Origin::kConstant;
    saving_us += search.time_of(kernel) * (stays ? 1 - std::min(kernel.roof_fraction.value_or(0), 1.0) : 1);
  }
  if (!search.matters(saving_us, 0.05)) return;
  search.add({"initializers-as-inputs",
              fmt::format("The engine cannot fold, fuse or pack {} that the model also lists as inputs ({})",
                          counted(listed, "initializer"), search.evidence(kernels)),
              "Take them out of the inputs, as rewriting does, unless callers replace them", saving_us, kernels},
             search.invocation().command("tune"));
}

void find_shape_arithmetic(FindingSearch& search, const Analysis& analysis) {
  std::vector<std::string> names;
  Invocation at_these_sizes = search.invocation();
  std::erase_if(at_these_sizes.options, [](const Invocation::Option& option) { return option.flag == "--dim"; });
  for (const InputDimension& dimension : analysis.inputs.dimensions) {
    names.push_back(dimension.name);
    at_these_sizes.options.push_back({"--dim", fmt::format("{}={}", dimension.name, dimension.value)});
  }
  const KernelPositions kernels = search.select(
      [&](const Report::Kernel& kernel) { return origin_of_kernel(kernel, analysis) == Origin::kShapes; });
  if (names.empty() || !search.matters(search.time_of(kernels), 0.05)) return;
  search.add({"shape-arithmetic",
              fmt::format("Values that depend only on the inputs' shapes are computed on every run ({})",
                          search.evidence(kernels)),
              fmt::format("Fix the sizes that never change, of {}, so that these become constants", list_of(names, 4)),
              search.time_of(kernels), kernels},
             at_these_sizes.command("tune"));
}

}  // namespace

void find_graph_faults(FindingSearch& search, const Analysis& analysis) {
  find_listed_initializers(search, analysis);
  find_dequantized_weights(search, analysis);
  find_shape_arithmetic(search, analysis);
  find_unfused_patterns(search, analysis);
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
              .remedy = "Keep one initializer and let every node read it, which saves memory and loading time"},
             search.invocation().rewriting());
}

}  // namespace onnxscope
