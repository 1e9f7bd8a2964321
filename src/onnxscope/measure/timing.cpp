#include "onnxscope/measure/timing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxscope/analysis/twins.h"
#include "onnxscope/base/statistics.h"
#include "onnxscope/base/units.h"
#include "onnxscope/measure/kernel_demand.h"
#include "onnxscope/measure/kernel_work.h"
#include "onnxscope/measure/typical_run.h"
#include "onnxscope/report/labels.h"
#include "onnxscope/report/module_paths.h"

namespace onnxscope {
namespace {

Report::Latency latency_of(const Timeline& timeline, const TimelineStatistics& statistics) {
  Report::Latency latency{.runs = std::ssize(statistics.runs),
                          .warmup_runs = statistics.warmup_runs,
                          .samples_us = statistics.latency_samples_us};
  for (const Timeline::Phase& phase : timeline.phases)
    latency.startup.push_back({phase.name, microseconds(phase.duration)});
  if (statistics.runs.empty()) return latency;
  latency.median_us = latency.profiled_median_us = statistics.latency_us.median;
  latency.p90_us = statistics.latency_us.p90;
  latency.min_us = statistics.latency_us.min;
  latency.max_us = statistics.latency_us.max;
  latency.spread = statistics.latency_us.spread;
  latency.first_run_us = statistics.first_run_us;
  latency.outside_kernels_us = statistics.outside_kernels_us;
  latency.kernels_us = 0;
  for (const KernelStatistics& kernel : statistics.kernels) *latency.kernels_us += kernel.own_us.median;
  if (statistics.memory) latency.allocator_peak_bytes = statistics.memory->peak;
  if (const std::optional<RunSplit>& split = statistics.split) {
    latency.device_us = split->device_us;
    latency.copy_us = split->copy_us;
    latency.host_us = split->host_us;
    latency.idle_us = split->idle_us;
  }
  return latency;
}

Report::Kernel timed_kernel(const Timeline& timeline, const KernelStatistics& measured) {
  const Timeline::Kernel& source = timeline.kernels[measured.kernel];
  Report::Kernel kernel{.name = source.name,
                        .label = source.name.empty() ? source.op_type : source.name,
                        .op_type = source.op_type,
                        .provider = source.provider,
                        .module = std::string(scope_in(source.name).value_or("")),
                        .time_source = measured.source,
                        .calls = measured.calls,
                        .median_us = measured.own_us.median,
                        .p90_us = measured.own_us.p90,
                        .total_us = measured.total_us,
                        .spread = measured.own_us.spread,
                        .first_run_us = measured.first_run_us,
                        .too_short = measured.too_short,
                        .block_medians_us = block_medians(measured.samples_us),
                        .device = source.device,
                        .conversion = source.conversion,
                        .implementation = source.implementation};
  if (measured.signature != Timeline::kNone) {
    kernel.input_shapes = describe(timeline.signatures[measured.signature].inputs);
    kernel.output_shapes = describe(timeline.signatures[measured.signature].outputs);
  }
  if (timeline.pool_threads > 1) {
    kernel.pool_share = measured.pool_share;
    kernel.pool_wait_us = measured.pool_wait_us;
  }
  if (measured.memory) kernel.allocator_peak_bytes = measured.memory->peak;
  return kernel;
}

// Without a model, only the engine's own additions give themselves away.
KernelMatch match_without_model(const Timeline::Kernel& kernel) {
  return {.role = kernel.conversion != Conversion::kNone ? KernelRole::kLayout : KernelRole::kCompute};
}

void add_match(Report::Kernel& kernel, const KernelMatch& match, const Report& report) {
  kernel.role = match.role;
  kernel.basis = match.basis;
  kernel.nodes.assign(match.nodes.begin(), match.nodes.end());
  kernel.aliases = match.aliases;
  if (match.chief == kAbsent) return;
  const Report::Node& chief = report.nodes[match.chief];
  kernel.module = chief.module;
  kernel.label = label_of(chief);
}

// With a model, every MAC is one of its nodes', so that the kernels' add up to the model's.
KernelWork work_of(const Timeline& timeline, const KernelStatistics& measured, const KernelMatch& match,
                   const Analysis* analysis, const std::optional<DemandFinder>& demands) {
  const Timeline::Kernel& kernel = timeline.kernels[measured.kernel];
  const auto* signature = measured.signature == Timeline::kNone ? nullptr : &timeline.signatures[measured.signature];
  const DataType type = arithmetic_type(kernel, signature, match, analysis);
  KernelWork work;
  if (!match.nodes.empty()) {
    const std::span<const NodeId> nodes = nodes_at_work(*analysis, kernel, match);
    work = work_of_nodes(*analysis, nodes);
    // The weights inside a body are no operands of its owner.
    const bool has_body =
        analysis->graph->node(match.nodes.front()).scope != analysis->graph->node(match.nodes.back()).scope;
    if (signature != nullptr && timeline.lists_all_operands && !has_body) limit_bytes(work, *signature);
    if (work.bytes && work.flops) work.demand = demands->of(nodes, type, signature);
  } else {
    if (signature != nullptr) work = work_of_shapes(kernel, *signature);
    if (analysis != nullptr || match.role == KernelRole::kLayout) {
      work.macs = work.flops = match.role == KernelRole::kUnmatched ? Report::Count() : 0;
      if (work.demand) work.demand->flops = 0;
    }
  }
  work.type = type;
  return work;
}

Report::Count times_calls(Report::Count once, double calls) {
  if (!once || calls == 1) return once;
  const long double total = static_cast<long double>(*once) * calls;
  return total < 0x1p63L ? Report::Count(std::llround(total)) : std::nullopt;
}

void add_demand(Report::Kernel& kernel, const KernelDemand& demand) {
  const auto in_a_run = [&](double once) {
    return once * kernel.calls < 0x1p63 ? Report::Count(std::llround(once * kernel.calls)) : std::nullopt;
  };
  kernel.needed_flops = in_a_run(demand.flops);
  kernel.read_bytes = in_a_run(demand.data_read + demand.weights_read);
  kernel.written_bytes = in_a_run(demand.written);
  kernel.streamed_bytes = kernel.calls > 1 ? 0 : in_a_run(demand.streamed);
}

// Where a node became several kernels, one of them lists it and has its work. This is the time of the others.
std::map<NodeId, double> times_of_further_parts(const TimelineStatistics& statistics, const Attribution& attribution) {
  std::map<NodeId, double> times;
  for (const KernelStatistics& measured : statistics.kernels) {
    const KernelMatch& match = attribution.kernels[measured.kernel];
    if (match.role == KernelRole::kCompute && match.nodes.empty()) times[match.chief] += measured.own_us.median;
  }
  return times;
}

void add_work(Report::Kernel& kernel, const KernelWork& work, const KernelStatistics& measured, double further_us) {
  kernel.macs = times_calls(work.macs, kernel.calls);
  kernel.flops = times_calls(work.flops, kernel.calls);
  kernel.bytes = times_calls(work.bytes, kernel.calls);
  kernel.weight_bytes = times_calls(work.weight_bytes, kernel.calls);
  if (work.demand) add_demand(kernel, *work.demand);
  if (work.type != DataType::kUndefined) kernel.dtype = name_of(work.type);
  if (kernel.flops && kernel.bytes > 0) kernel.intensity = static_cast<double>(*kernel.flops) / *kernel.bytes;

  // The work is a mean over the runs, so where the number of calls varies, the time must be one too.
  const double time_us =
      further_us + (kernel.calls == std::round(kernel.calls) ? kernel.median_us : measured.own_us.mean);
  if (time_us <= 0 || measured.source == TimeSource::kLaunch || measured.shapes_vary) return;
  if (kernel.flops > 0) kernel.gflops = static_cast<double>(*kernel.flops) / time_us / 1000;
  if (kernel.bytes > 0) kernel.gbps = static_cast<double>(*kernel.bytes) / time_us / 1000;
}

void add_removed_nodes(Report& report, const Analysis& analysis) {
  const Graph& graph = *analysis.graph;
  std::vector<bool> placed(graph.nodes().size()), scope_ran(graph.scopes().size());
  const std::vector<NodeId> twins = find_twins(analysis);
  std::vector<bool> twin_placed(twins.size());
  bool any_unmatched = false;
  for (const Report::Kernel& kernel : report.kernels) {
    any_unmatched |= kernel.role == KernelRole::kUnmatched;
    for (const int64_t id : kernel.nodes) {
      placed[id] = twin_placed[twins[id]] = true;
      scope_ran[graph.nodes()[id].scope] = true;
    }
  }
  for (const Node& node : graph.nodes()) {
    if (placed[node.id]) continue;
    const Report::Count macs = report.nodes[node.id].macs;
    const bool on_data = std::ranges::any_of(
        node.outputs, [&](ValueId value) { return value != kAbsent && analysis.origins[value] == Origin::kData; });
    const bool unused = std::ranges::all_of(node.outputs, [&](ValueId value) {
      return value == kAbsent || (!graph.value(value).is_output && graph.consumers(value).empty());
    });
    const bool costs_nothing = report.nodes[node.id].flops == 0 && report.nodes[node.id].bytes == 0;
    using enum RemovalReason;
    const RemovalReason reason =
        node.scope != kMainScope && !scope_ran[node.scope]                                        ? kNotRun
        : !on_data                                                                                ? kFolded
        : unused || costs_nothing || twin_placed[twins[node.id]] || (!any_unmatched && macs == 0) ? kRemoved
                                                                                                  : kUnplaced;
    report.removed_nodes.push_back({node.id, reason, macs});
  }
}

void warn_of_varying_shapes(Report& report, const TimelineStatistics& statistics) {
  const auto varying = std::ranges::count(statistics.kernels, true, &KernelStatistics::shapes_vary);
  if (varying == 0) return;
  report.warnings.push_back({"varying-shapes", fmt::format("the shapes of {} change from one execution to the next, so "
                                                           "their times mix sizes and no rate is shown for them",
                                                           counted(varying, "kernel"))});
}

}  // namespace

void add_timing(Report& report, const Timeline& timeline, const TimelineStatistics& statistics,
                const Analysis* analysis, const Attribution* attribution) {
  report.latency = latency_of(timeline, statistics);
  std::optional<DemandFinder> demands;
  if (analysis != nullptr && attribution != nullptr) demands.emplace(*analysis, *attribution);
  std::vector<int64_t> positions(timeline.kernels.size(), -1);
  for (int64_t position = 0; const KernelStatistics& measured : statistics.kernels)
    positions[measured.kernel] = position++;
  std::map<NodeId, double> further_us;
  if (attribution != nullptr) further_us = times_of_further_parts(statistics, *attribution);

  for (const KernelStatistics& measured : statistics.kernels) {
    const Timeline::Kernel& source = timeline.kernels[measured.kernel];
    const KernelMatch match =
        attribution != nullptr ? attribution->kernels[measured.kernel] : match_without_model(source);
    Report::Kernel& kernel = report.kernels.emplace_back(timed_kernel(timeline, measured));
    if (source.owner != Timeline::kNone && positions[source.owner] >= 0) kernel.parent = positions[source.owner];
    if (report.latency->kernels_us > 0) kernel.share = kernel.median_us / *report.latency->kernels_us;
    add_match(kernel, match, report);
    add_work(kernel, work_of(timeline, measured, match, analysis, demands), measured,
             match.nodes.empty() ? 0 : further_us[match.chief]);
  }
  if (statistics.typical_run != Timeline::kNone) {
    report.timeline = spans_of_run(timeline, statistics.typical_run, positions);
    if (analysis != nullptr) add_removed_nodes(report, *analysis);
  }

  for (const auto* warnings :
       {&timeline.warnings, &statistics.warnings, attribution ? &attribution->warnings : nullptr}) {
    if (warnings != nullptr) report.warnings.insert(report.warnings.end(), warnings->begin(), warnings->end());
  }
  warn_of_varying_shapes(report, statistics);
}

}  // namespace onnxscope
