#include <fmt/format.h>

#include <algorithm>

#include "onnxscope/advice/families.h"
#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"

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
              .remedy = "Keep one initializer and let every node read it, which saves memory and loading time"});
}

}  // namespace onnxscope
