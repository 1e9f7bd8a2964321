#include <fmt/format.h>

#include <algorithm>

#include "onnxscope/advice/families.h"
#include "onnxscope/base/units.h"

namespace onnxscope {
namespace {

constexpr double kWorthThreadsUs = 200;  // a call that is shorter gains little from more threads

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
              fmt::format("Only one of {} threads works on {} ({})", threads, search.operators_among(kernels),
                          search.evidence(kernels)),
              "Use operators that the engine runs in parallel, or serve several requests at once with --threads 1 each",
              saving_us, kernels},
             search.invocation().command("compare", {{"--threads", fmt::format("{},1", threads)}}));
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
                          search.operators_among(kernels), search.evidence(kernels)),
              "Free the cores of other work, or use a number of threads that divides the batch or the channels",
              waited_us / 2, kernels},  // those who wait would take over half of what is left
             search.invocation().command("tune", {{"--threads", ""}}));
}

}  // namespace

void find_thread_faults(FindingSearch& search) {
  const Report& report = search.report();
  const int64_t threads = report.engine ? report.engine->threads.value_or(1) : 1;
  if (threads <= 1) return;
  if (report.machine && report.machine->device == DeviceKind::kCpu && report.machine->threads < threads) {
    search.add(
        {.kind = "too-many-threads",
         .message = fmt::format("{} threads take turns on {}", threads, counted(report.machine->threads, "core")),
         .remedy = fmt::format("Use --threads {}", report.machine->threads)},
        search.invocation().command("compare",
                                    {{"--threads", fmt::format("{},{}", threads, report.machine->threads)}}));
    return;
  }
  if (search.is_disturbed()) return;
  find_single_threaded(search, static_cast<double>(threads));
  find_uneven_threads(search);
}

}  // namespace onnxscope
