#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "onnxscope/advice/families.h"
#include "onnxscope/base/text.h"

namespace onnxscope {

void find_provider_fallback(FindingSearch& search) {
  const Report& report = search.report();
  const auto elsewhere = std::ranges::find_if(
      report.kernels, [](const Report::Kernel& kernel) { return kernel.device == DeviceKind::kGpu; });
  if (elsewhere == report.kernels.end() && (!report.engine || report.engine->device != DeviceKind::kGpu)) return;
  const std::string& provider = elsewhere != report.kernels.end() ? elsewhere->provider : report.engine->provider;
  const KernelPositions kernels = search.select([](const Report::Kernel& kernel) {
    return kernel.device == DeviceKind::kCpu || kernel.conversion == Conversion::kTransfer;
  });
  if (!search.matters(search.time_of(kernels), 0.05)) return;
  search.add({"provider-fallback",
              fmt::format("{} leaves work to the CPU, with the copies that this needs: {} ({})", provider,
                          search.operators_among(kernels), search.evidence(kernels)),
              fmt::format("Replace these operators, or change their element types or opset, to ones that {} supports",
                          provider),
              search.time_of(kernels), kernels},
             search.invocation().comparison_with_changed());
}

void find_expanded_operators(FindingSearch& search) {
  constexpr size_t kManyParts = 4;  // more than a fusion that the engine splits
  const auto is_further_part = [](const Report::Kernel& kernel) {
    return kernel.role == KernelRole::kCompute && kernel.nodes.empty();
  };
  std::map<std::string_view, size_t> parts;  // by label, which all kernels of a node share
  for (const Report::Kernel& kernel : search.report().kernels) parts[kernel.label] += is_further_part(kernel) ? 1 : 0;
  const KernelPositions kernels =
      search.select([&](const Report::Kernel& kernel) { return parts[kernel.label] >= kManyParts; });
  if (!search.matters(search.time_of(kernels), 0.05)) return;
  std::set<std::string> operators;
  for (const int64_t position : kernels) {
    for (const int64_t id : search.kernel(position).nodes) operators.insert(search.report().nodes[id].op_type);
  }
  search.add({"expanded-operator",
              fmt::format("The engine has no kernel for {}, and runs the steps that define it ({})",
                          fmt::join(operators, ", "), search.evidence(kernels)),
              "Export with an opset or an element type for which it has one, or try another provider or engine",
              std::nullopt, kernels},
             search.invocation().command("tune", {{"--engine", "any"}}));
}

void find_emulated_float16(FindingSearch& search) {
  const bool inside = search.habits().converts_float16_inside_kernels;
  const KernelPositions kernels = search.select([&](const Report::Kernel& kernel) {
    const bool converts = inside ? kernel.macs > 0 : kernel.op_type == "Cast" && kernel.nodes.empty();
    return converts && kernel.device == DeviceKind::kCpu &&
           contains_any(kernel.dtype + kernel.input_shapes + kernel.output_shapes, {"float16"});
  });
  if (!search.matters(search.time_of(kernels), inside ? 0.25 : 0.02)) return;
  search.add({"float16-emulated",
              fmt::format("float16 is converted to float32 and back to be computed on this CPU ({})",
                          search.evidence(kernels)),
              "Run the float32 model on a CPU, or an int8 one where size matters",
              inside ? std::nullopt : Report::Measure(search.time_of(kernels)), inside ? KernelPositions() : kernels},
             search.invocation().inexact_tuning());
}

void find_layout_overhead(FindingSearch& search) {
  const KernelPositions kernels = search.select([](const Report::Kernel& kernel) {
    return kernel.role == KernelRole::kLayout || kernel.op_type == "Transpose" || kernel.op_type == "Cast" ||
           kernel.conversion == Conversion::kReorder;
  });
  const double time_us = search.time_of(kernels);
  if (!search.matters(time_us, 0.10)) return;
  const KernelPositions reorders =
      search.select([](const Report::Kernel& kernel) { return kernel.conversion == Conversion::kReorder; });
  const bool by_engine = search.time_of(reorders) > time_us / 2 && !search.habits().against_reorders.empty();
  search.add({"layout-overhead",
              fmt::format("Data is only rearranged or converted by {} ({})", search.operators_among(kernels),
                          search.evidence(kernels)),
              by_engine ? std::string(search.habits().against_reorders)
                        : "Keep one layout and one element type through the model: export it channels-first, and move "
                          "transposes and casts of inputs and outputs to where the data is made",
              time_us, kernels},
             by_engine ? search.invocation().command("tune", {{"--engine", "any"}})
                       : search.invocation().comparison_with_changed());
}

}  // namespace onnxscope
