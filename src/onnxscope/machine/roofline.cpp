#include "onnxscope/machine/roofline.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"

namespace onnxscope {
namespace {

constexpr double kClearlyAboveRoof = 1.15;

// Of one run.
struct RoofDemand {
  std::string_view dtype;
  double flops = 0, bytes = 0, weight_bytes = 0, calls = 1;
};

struct LeastTime {
  double compute_us = 0, memory_us = 0;

  double us() const { return std::max(compute_us, memory_us); }
};

// A machine's limits for some number of threads.
class MachineRoofs {
 public:
  explicit MachineRoofs(const Report& report)
      : machine_(*report.machine),
        all_threads_(static_cast<double>(std::max<int64_t>(machine_.threads, 1))),
        threads_(all_threads_),
        model_weight_bytes_(report.totals ? static_cast<double>(report.totals->param_bytes) : 0) {
    if (report.engine && report.engine->threads > 0) threads_ = std::min<double>(*report.engine->threads, threads_);
  }

  // A weight is used once a run, and all the other weights pass through the caches before it is needed again.
  std::optional<LeastTime> least_time(const RoofDemand& demand) const {
    const double weights = std::min(demand.weight_bytes, demand.bytes), activations = demand.bytes - weights;
    const Report::Measure gflops = peak(demand.dtype);
    const Report::Measure weight_gbps = bandwidth(std::max(model_weight_bytes_, weights / demand.calls));
    const Report::Measure activation_gbps = bandwidth(activations / demand.calls);
    if (!gflops || !weight_gbps || !activation_gbps) return std::nullopt;
    return LeastTime{demand.flops / *gflops / 1e3, (weights / *weight_gbps + activations / *activation_gbps) / 1e3};
  }

 private:
  Report::Measure at_threads(Report::Measure one, Report::Measure all) const {
    if (!one) return all ? Report::Measure(*all * threads_ / all_threads_) : std::nullopt;
    if (!all) return *one * threads_;
    return *one + std::max(*all - *one, 0.0) * (threads_ - 1) / std::max(all_threads_ - 1, 1.0);
  }

  // A type without a peak of its own is computed in the nearest that has one.
  Report::Measure peak(std::string_view dtype) const {
    const bool narrow_integer = contains_any(dtype, {"int8", "int4", "int2"});
    for (const std::string_view wanted : {dtype, narrow_integer ? "int8" : dtype, std::string_view("float32")}) {
      const auto found = std::ranges::find(machine_.peaks, wanted, &Report::Machine::Peak::dtype);
      if (found != machine_.peaks.end()) return at_threads(found->gflops_one_thread, found->gflops);
    }
    return std::nullopt;
  }

  // Of the nearest level that holds that much. Each thread has its own of every cache but the last.
  Report::Measure bandwidth(double bytes) const {
    const auto& levels = machine_.bandwidths;
    for (size_t i = 0; i < levels.size(); ++i) {
      const double copies = i + 2 < levels.size() ? threads_ : 1;
      if (!levels[i].bytes || i + 1 == levels.size() || bytes <= copies * static_cast<double>(*levels[i].bytes)) {
        return at_threads(levels[i].gbps_one_thread, levels[i].gbps);
      }
    }
    return std::nullopt;
  }

  const Report::Machine& machine_;
  double all_threads_, threads_, model_weight_bytes_;
};

double as_amount(Report::Count count) { return static_cast<double>(count.value_or(0)); }

void judge_by_roof(Report::Kernel& kernel, const MachineRoofs& roofs) {
  if (kernel.bytes == 0 && kernel.flops == 0) kernel.bound = KernelBound::kOverhead;
  if (!kernel.gbps || !kernel.flops) return;
  const double time_us = as_amount(kernel.bytes) / *kernel.gbps / 1e3;  // the one that its rates were taken over
  const double spared_macs = kernel.executed_macs ? as_amount(kernel.macs) - as_amount(kernel.executed_macs) : 0;
  const std::optional<LeastTime> least = roofs.least_time({.dtype = kernel.dtype,
                                                           .flops = as_amount(kernel.flops) - 2 * spared_macs,
                                                           .bytes = as_amount(kernel.bytes),
                                                           .weight_bytes = as_amount(kernel.weight_bytes),
                                                           .calls = std::max(kernel.calls, 1.0)});
  if (!least) return;
  kernel.roof_fraction = least->us() / time_us;
  kernel.saving_us = std::max(time_us - least->us(), 0.0);
  if (kernel.too_short && *kernel.roof_fraction < 0.5) {
    kernel.bound = KernelBound::kOverhead;
  } else {
    kernel.bound = least->compute_us >= least->memory_us ? KernelBound::kCompute : KernelBound::kMemory;
  }
}

void warn_of_kernels_above_roof(Report& report) {
  const auto above = std::ranges::count_if(report.kernels, [](const Report::Kernel& kernel) {
    return !kernel.too_short && kernel.macs > 0 && kernel.roof_fraction > kClearlyAboveRoof;
  });
  if (above == 0) return;
  report.warnings.push_back(
      {"above-roof", fmt::format("{} ran faster than the machine's limits allow: the engine skips work or has faster "
                                 "instructions, or the machine was busy when measured (`onnxscope machine` measures "
                                 "it again)",
                                 counted(above, "kernel"))});
}

// An engine may fuse every other node into a contraction, or fold it away, so only the contractions count.
Report::Measure latency_bound(const Report& report, const MachineRoofs& roofs) {
  double flops_us = 0;
  for (const Report::TypeShare& type : report.types) {
    if (type.macs.value_or(0) == 0) continue;
    const std::optional<LeastTime> least = roofs.least_time({.dtype = type.dtype, .flops = 2 * as_amount(type.macs)});
    if (!least) return std::nullopt;
    flops_us += least->us();
  }
  // Only the weights of contractions are sure to be read whole: a Gather takes a few rows of its table.
  double params = 0;
  for (const Report::Node& node : report.nodes) params += node.macs > 0 ? static_cast<double>(node.params) : 0;
  const double weight_bytes =
      params * static_cast<double>(report.totals->param_bytes) / std::max<double>(report.totals->params, 1);
  const std::optional<LeastTime> reading = roofs.least_time({.bytes = weight_bytes});
  const double bound_us = std::max(flops_us, reading ? reading->us() : 0);
  return bound_us > 0 ? Report::Measure(bound_us) : std::nullopt;
}

}  // namespace

void apply_roofline(Report& report) {
  if (!report.machine) return;
  if (report.machine->disturbed) {
    report.warnings.push_back({"disturbed-machine",
                               "the machine was busy while its limits were measured, so they may be too low, and were "
                               "not kept: run `onnxscope machine` when it is quiet"});
  }
  const MachineRoofs roofs(report);
  for (Report::Kernel& kernel : report.kernels) {
    const bool ran_on_it = (kernel.device == DeviceKind::kGpu) == (report.machine->device == DeviceKind::kGpu);
    if (kernel.time_source != TimeSource::kLaunch && ran_on_it) judge_by_roof(kernel, roofs);
  }
  warn_of_kernels_above_roof(report);
  if (report.totals && report.kernels.empty()) report.totals->latency_bound_us = latency_bound(report, roofs);
}

}  // namespace onnxscope
