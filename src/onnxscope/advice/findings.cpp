#include "onnxscope/advice/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <set>

#include "onnxscope/advice/finding_search.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"

namespace onnxscope {
namespace {

constexpr double kWorthThreadsUs = 200;  // a call that is shorter gains little from more threads
constexpr double kFarBelowRoof = 0.15;
constexpr double kAttainableRoof = 0.5;  // what a good kernel reaches

std::string operators_among(const FindingSearch& search, const KernelPositions& kernels) {
  std::set<std::string> names;
  for (const int64_t position : kernels) names.insert(search.kernel(position).op_type);
  return list_of(std::vector(names.begin(), names.end()), 5);
}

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
                          operators_among(search, kernels), search.evidence(kernels)),
              fmt::format("Replace these operators, or change their element types or opset, to ones that {} supports",
                          provider),
              search.time_of(kernels), kernels});
}

void find_emulated_float16(FindingSearch& search) {
  // The built-in engine converts inside its kernels, so that the conversions have no time of their own.
  const bool inside = search.on_builtin_engine();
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
              inside ? std::nullopt : Report::Measure(search.time_of(kernels)), inside ? KernelPositions() : kernels});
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
  search.add({"layout-overhead",
              fmt::format("Data is only rearranged or converted by {} ({})", operators_among(search, kernels),
                          search.evidence(kernels)),
              search.time_of(reorders) > time_us / 2
                  ? "onnxruntime leaves its blocked layout around each operator that lacks it. Replace the operators "
                    "between these reorders. --opt-level extended has none, but its convolutions are often slower"
                  : "Keep one layout and one element type through the model: export it channels-first, and move "
                    "transposes and casts of inputs and outputs to where the data is made",
              time_us, kernels});
}

bool is_worth_threads(const Report::Kernel& kernel) {
  return kernel.device == DeviceKind::kCpu && kernel.median_us >= kWorthThreadsUs * std::max(kernel.calls, 1.0);
}

void find_single_threaded(FindingSearch& search, double threads) {
  const KernelPositions kernels = search.select([](const Report::Kernel& kernel) {
    const bool measured = kernel.counters && kernel.counters->threads;
    return is_worth_threads(kernel) && (measured ? kernel.counters->threads <= 1 : kernel.pool_share == 0);
  });
  const double saving_us = search.time_of(kernels) * (1 - 1 / threads);
  if (!search.matters(saving_us, 0.05)) return;
  search.add({"single-threaded",
              fmt::format("Only one of {} threads works on {} ({})", threads, operators_among(search, kernels),
                          search.evidence(kernels)),
              "Use operators that the engine runs in parallel, or serve several requests at once with --threads 1 each",
              saving_us, kernels});
}

double waiting_us(const Report::Kernel& kernel) {
  if (kernel.counters && kernel.counters->imbalance) return kernel.median_us * *kernel.counters->imbalance;
  return kernel.pool_wait_us.value_or(0);
}

void find_uneven_threads(FindingSearch& search) {
  const KernelPositions kernels = search.select([](const Report::Kernel& kernel) {
    return is_worth_threads(kernel) && waiting_us(kernel) > 0.3 * kernel.median_us;
  });
  double waited_us = 0;
  for (const int64_t position : kernels) waited_us += waiting_us(search.kernel(position));
  if (!search.matters(waited_us, 0.10)) return;
  search.add({"uneven-threads",
              fmt::format("Threads wait {} for each other in {} ({})", time_text(waited_us),
                          operators_among(search, kernels), search.evidence(kernels)),
              "Free the cores of other work, or use a number of threads that divides the batch or the channels: "
              "--sweep threads=1,2,4 compares them",
              waited_us / 2, kernels});  // those who wait would take over half of what is left
}

void find_thread_faults(FindingSearch& search) {
  const Report& report = search.report();
  const int64_t threads = report.engine ? report.engine->threads.value_or(1) : 1;
  if (threads <= 1) return;
  if (report.machine && report.machine->device == DeviceKind::kCpu && report.machine->threads < threads) {
    search.add(
        {.kind = "too-many-threads",
         .message = fmt::format("{} threads take turns on {}", threads, counted(report.machine->threads, "core")),
         .remedy = fmt::format("Use --threads {}", report.machine->threads)});
    return;
  }
  find_single_threaded(search, static_cast<double>(threads));
  find_uneven_threads(search);
}

std::string below_roof_remedy(std::string_view op_type, bool memory_bound) {
  if (contains_any(op_type, {"Conv"})) {
    return "Make the channels of each group a multiple of 16, avoid dilation and very large windows, or try the other "
           "--engine";
  }
  if (contains_any(op_type, {"MatMul", "Gemm", "LSTM", "GRU", "RNN", "Einsum"})) {
    return "Give each call more rows (a larger batch, or several small products merged), or try the other --engine";
  }
  return memory_bound ? "Apply it to a smaller tensor or along the last axis, or express it by operators that the "
                        "engine fuses; the other --engine shows whether the kernel is at fault"
                      : "Express it by more common operators; the other --engine shows whether the kernel is at fault";
}

void find_kernels_below_roof(FindingSearch& search) {
  std::map<std::string_view, KernelPositions> by_operator;
  for (const int64_t position : search.select([](const Report::Kernel& kernel) {
         return kernel.roof_fraction && *kernel.roof_fraction < kFarBelowRoof && kernel.bound != KernelBound::kOverhead;
       })) {
    by_operator[search.kernel(position).op_type].push_back(position);
  }
  for (const auto& [op_type, kernels] : by_operator) {
    double roof_us = 0, memory_roof_us = 0;
    for (const int64_t position : kernels) {
      const Report::Kernel& kernel = search.kernel(position);
      roof_us += *kernel.roof_fraction * kernel.median_us;
      if (kernel.bound == KernelBound::kMemory) memory_roof_us += *kernel.roof_fraction * kernel.median_us;
    }
    const double time_us = search.time_of(kernels), saving_us = time_us - roof_us / kAttainableRoof;
    if (!search.matters(saving_us, 0.10)) continue;
    const bool memory_bound = memory_roof_us > roof_us / 2;
    search.add(
        {"below-roof",
         fmt::format("{} reaches {} of what the machine's {} allows ({})", op_type, percent_text(roof_us / time_us),
                     memory_bound ? "bandwidth" : "arithmetic", search.evidence(kernels)),
         below_roof_remedy(op_type, memory_bound), saving_us, kernels});
  }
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

void find_slow_first_run(FindingSearch& search, const Report::Latency& latency) {
  const double steady_us = std::max(latency.median_us.value_or(0), latency.profiled_median_us.value_or(0));
  if (steady_us <= 0 || latency.first_run_us < std::max(3 * steady_us, steady_us + 20'000)) return;
  search.add({.kind = "slow-first-run",
              .message = fmt::format("The first run takes {}, {} times as long as a later one",
                                     time_text(*latency.first_run_us), number_text(*latency.first_run_us / steady_us)),
              .remedy = "Run the model once at start-up, with inputs of the shapes that it will get"});
}

void find_noisy_measurement(FindingSearch& search, const Report::Latency& latency) {
  if (latency.runs < 4 || latency.spread <= 0.2) return;
  search.add({.kind = "noisy-measurement",
              .message = fmt::format("The middle half of {} spreads over {} of the median, so these times are rough",
                                     counted(latency.runs, "run"), percent_text(*latency.spread)),
              .remedy = "Stop other programs, use fewer --threads than there are cores, or raise --warmup and --runs"});
}

}  // namespace

void add_findings(Report& report, const Analysis* analysis) {
  FindingSearch search(report);
  find_provider_fallback(search);
  find_emulated_float16(search);
  if (analysis != nullptr) find_graph_faults(search, *analysis);
  find_layout_overhead(search);
  find_thread_faults(search);
  find_kernels_below_roof(search);
  find_duplicate_weights(search);
  if (report.latency) {
    find_slow_first_run(search, *report.latency);
    find_noisy_measurement(search, *report.latency);
  }
  rank_findings(report);
}

void rank_findings(Report& report) {
  std::ranges::stable_sort(report.findings, std::greater(), [](const Report::Finding& finding) {
    return finding.kind == "noisy-measurement" ? std::numeric_limits<double>::infinity()
                                               : finding.saving_us.value_or(0);
  });
}

}  // namespace onnxscope
