#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "onnxscope/advice/families.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"
#include "onnxscope/machine/roofs.h"

namespace onnxscope {
namespace {

constexpr double kFarBelowRoof = 0.15;
constexpr double kAttainableRoof = 0.5;  // what a good kernel reaches

std::string below_roof_remedy(std::string_view op_type, bool memory_bound) {
  if (contains_any(op_type, {"Conv"})) {
    return "Make the channels of each group a multiple of 16, avoid dilation and very large windows, or try another "
           "--engine";
  }
  if (contains_any(op_type, {"MatMul", "Gemm", "FullyConnected", "LSTM", "GRU", "RNN", "Einsum"})) {
    return "Give each call more rows (a larger batch, or several small products merged), or try another --engine";
  }
  return memory_bound ? "Apply it to a smaller tensor or along the last axis, or express it by operators that the "
                        "engine fuses; another --engine shows whether the kernel is at fault"
                      : "Express it by more common operators; another --engine shows whether the kernel is at fault";
}

}  // namespace

void find_kernels_below_roof(FindingSearch& search) {
  const Report& report = search.report();
  if (search.is_disturbed() || !report.machine) return;
  // A roof assumes that the caches hold a kernel's data. One that is slow because they do not is not at fault.
  const Roofs roofs(*report.machine, report.engine ? report.engine->threads : std::nullopt);
  const auto uncached_us = [&](const Report::Kernel& kernel) {
    return roofs.from_main_memory_us(static_cast<double>(kernel.bytes.value_or(0)));
  };
  std::map<std::string_view, KernelPositions> by_operator;
  for (const int64_t position : search.select([&](const Report::Kernel& kernel) {
         return kernel.roof_fraction && *kernel.roof_fraction < kFarBelowRoof &&
                kernel.bound != KernelBound::kOverhead && uncached_us(kernel) < kAttainableRoof * kernel.median_us;
       })) {
    by_operator[search.kernel(position).op_type].push_back(position);
  }
  for (const auto& [op_type, kernels] : by_operator) {
    double roof_us = 0, memory_roof_us = 0, attainable_us = 0;
    for (const int64_t position : kernels) {
      const Report::Kernel& kernel = search.kernel(position);
      roof_us += *kernel.roof_fraction * kernel.median_us;
      attainable_us += std::max(*kernel.roof_fraction * kernel.median_us / kAttainableRoof, uncached_us(kernel));
      if (kernel.bound == KernelBound::kMemory) memory_roof_us += *kernel.roof_fraction * kernel.median_us;
    }
    const double time_us = search.time_of(kernels), saving_us = time_us - attainable_us;
    if (!search.matters(saving_us, 0.10)) continue;
    const bool memory_bound = memory_roof_us > roof_us / 2;
    search.add(
        {"below-roof",
         fmt::format("{} reaches {} of what the machine's {} allows ({})", op_type, percent_text(roof_us / time_us),
                     memory_bound ? "bandwidth" : "arithmetic", search.evidence(kernels)),
         below_roof_remedy(op_type, memory_bound), saving_us, kernels},
        search.invocation().command("tune", {{"--engine", "any"}}));
  }
}

}  // namespace onnxscope
