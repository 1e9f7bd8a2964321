#include "onnxscope/machine/roofline.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "onnxscope/base/units.h"
#include "onnxscope/machine/machine.h"
#include "onnxscope/machine/measurement.h"
#include "onnxscope/machine/roofs.h"

namespace onnxscope {
namespace {

constexpr double kClearlyAboveRoof = 1.1;

double as_amount(Report::Count count) { return static_cast<double>(count.value_or(0)); }

double flops_under_roof(const Report::Kernel& kernel) {
  const double needed = as_amount(kernel.needed_flops ? kernel.needed_flops : kernel.flops);
  return kernel.executed_macs ? std::min(needed, 2 * as_amount(kernel.executed_macs)) : needed;
}

// In microseconds, for one run.
struct KernelRoof {
  double compute = 0, memory = 0;
  double measured = 0;

  double least() const { return std::max(compute, memory); }
  double fraction() const { return least() / measured; }
};

class KernelJudge {
 public:
  KernelJudge(const Report& report, const Report::Machine& machine)
      : roofs_(machine, report.engine ? report.engine->threads : std::nullopt),
        is_gpu_(machine.device == DeviceKind::kGpu) {
    double streamed = 0;
    for (const Report::Kernel& kernel : report.kernels)
      streamed += ran_here(kernel) ? as_amount(kernel.streamed_bytes) : 0;
    if (streamed > 0) us_per_streamed_byte_ = roofs_.reading_us(streamed) / streamed;
  }

  bool ran_here(const Report::Kernel& kernel) const {
    return kernel.time_source != TimeSource::kLaunch && (kernel.device == DeviceKind::kGpu) == is_gpu_;
  }

  std::optional<KernelRoof> roof_of(const Report::Kernel& kernel) {
    if (!ran_here(kernel) || !kernel.gbps || !kernel.flops) return std::nullopt;
    const DataType type = data_type_named(kernel.dtype).value_or(DataType::kUndefined);
    const Report::Measure compute_us = roofs_.arithmetic_us(flops_under_roof(kernel), type);
    if (!compute_us) return std::nullopt;
    const double calls = kernel.calls > 0 ? kernel.calls : 1;
    const double read = as_amount(kernel.read_bytes ? kernel.read_bytes : kernel.bytes);
    const double moving_us = calls * roofs_.moving_us(read / calls, as_amount(kernel.written_bytes) / calls);
    return KernelRoof{.compute = *compute_us,
                      .memory = std::max(moving_us, as_amount(kernel.streamed_bytes) * us_per_streamed_byte_),
                      .measured = as_amount(kernel.bytes) / *kernel.gbps / 1e3};  // which its rates were taken over
  }

  bool is_above_roof(const Report::Kernel& kernel) {
    const std::optional<KernelRoof> roof = roof_of(kernel);
    return roof && !kernel.too_short && roof->fraction() > kClearlyAboveRoof;
  }

  std::vector<Warning> warnings() const { return roofs_.warnings(); }

 private:
  Roofs roofs_;
  bool is_gpu_;
  // A run goes over all of the weights, so the caches keep at best a share of each from one run to the next.
  double us_per_streamed_byte_ = 0;
};

void fill_roof(Report::Kernel& kernel, const KernelRoof& roof) {
  kernel.roof_fraction = roof.fraction();
  kernel.saving_us = std::max(roof.measured - roof.least(), 0.0);
  if (kernel.too_short && roof.fraction() < 0.5) {
    kernel.bound = KernelBound::kOverhead;
  } else {
    kernel.bound = roof.compute >= roof.memory ? KernelBound::kCompute : KernelBound::kMemory;
  }
}

void warn_of_the_machine(Report& report) {
  const Report::Machine& machine = *report.machine;
  if (machine.disturbed) {
    report.warnings.push_back({"disturbed-machine",
                               "the machine was busy while its limits were measured, so they may be too low, and were "
                               "not kept: run `onnxscope machine` when it is quiet"});
  }
  if (!machine.instruction_set.empty() && machine.curve.empty()) {
    report.warnings.push_back({"outdated-machine",
                               "the machine's file is from an earlier onnxscope, whose int8 peak and bandwidths are "
                               "too low: run `onnxscope machine` there again"});
  }
}

}  // namespace

void apply_roofline(Report& report) {
  if (!report.machine) return;
  warn_of_the_machine(report);
  KernelJudge judge(report, *report.machine);
  int64_t above = 0;
  for (Report::Kernel& kernel : report.kernels) {
    if (judge.ran_here(kernel) && kernel.bytes == 0 && kernel.flops == 0) kernel.bound = KernelBound::kOverhead;
    if (const std::optional<KernelRoof> roof = judge.roof_of(kernel)) fill_roof(kernel, *roof);
    above += judge.is_above_roof(kernel) ? 1 : 0;
  }
  for (Warning& warning : judge.warnings()) report.warnings.push_back(std::move(warning));
  if (above == 0) return;
  report.warnings.push_back(
      {"above-roof", fmt::format("{} ran faster than the machine's limits allow: the engine skips work, or the machine "
                                 "was slower when measured (`onnxscope machine` measures it again)",
                                 counted(above, "kernel"))});
}

Report::Machine this_machine_for(const Report& report) {
  Report::Machine machine = this_machine();
  KernelJudge judge(report, machine);
  const auto is_above = [&](const Report::Kernel& kernel) { return judge.is_above_roof(kernel); };
  if (std::ranges::any_of(report.kernels, is_above)) return improve_machine(machine);
  return machine;
}

}  // namespace onnxscope
