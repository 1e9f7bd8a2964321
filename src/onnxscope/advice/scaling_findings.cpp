#include <fmt/format.h>

#include <algorithm>

#include "onnxscope/advice/families.h"
#include "onnxscope/base/units.h"
#include "onnxscope/measure/estimate.h"
#include "onnxscope/measure/line_up.h"

namespace onnxscope {
namespace {

void find_slower_with_threads(FindingSearch& search, const Report::Sweep& sweep, std::span<const Report> reports) {
  const auto fastest =
      std::ranges::min_element(reports, {}, [](const Report& report) { return report.latency->median_us; });
  const Report::Change change = compare_times(estimate_latency(*fastest), estimate_latency(reports.back()));
  if (change.verdict != ChangeVerdict::kWorse) return;
  const int64_t best = sweep.points[fastest - reports.begin()].value;
  search.add(
      {.kind = "more-threads-slower",
       .message = fmt::format("A run takes {} on {} threads, and {} on {}", time_text(*change.after),
                              sweep.points.back().value, time_text(*change.before), best),
       .remedy = fmt::format("Use --threads {}", best),
       .saving_us = *change.after - *change.before},
      search.invocation().command("compare", {{"--threads", fmt::format("{},{}", sweep.points.back().value, best)}}));
}

// Kernels that take much longer at the last point than they would by scaling in proportion from the first.
void find_poor_scaling(FindingSearch& search, const Report::Sweep& sweep, const Report& first) {
  const Report& last = search.report();
  const bool threads = sweep.parameter == Report::Sweep::kThreads;
  const double growth =
      static_cast<double>(sweep.points.back().value) / static_cast<double>(sweep.points.front().value);
  KernelPositions kernels;
  double first_us = 0, last_us = 0, saving_us = 0;
  for (const Counterparts& group : line_up_kernels(first, last)) {
    double before_us = 0, after_us = 0;
    for (const int64_t position : group.before) before_us += first.kernels[position].median_us;
    for (const int64_t position : group.after) after_us += last.kernels[position].median_us;
    const double ideal_us = threads ? before_us / growth : before_us * growth;
    if (group.before.empty() || after_us < 1.5 * ideal_us || !search.matters(after_us - ideal_us, 0.005)) continue;
    kernels.insert(kernels.end(), group.after.begin(), group.after.end());
    first_us += before_us;
    last_us += after_us;
    saving_us += after_us - ideal_us;
  }
  if (!search.matters(saving_us, 0.05)) return;
  search.add(
      {"stops-scaling",
       fmt::format("From {}={} to {}, some kernels go from {} to {}, where {} would be in proportion ({})",
                   sweep.parameter, sweep.points.front().value, sweep.points.back().value, time_text(first_us),
                   time_text(last_us), time_text(last_us - saving_us), search.evidence(kernels)),
       threads ? "Give them more work with a larger batch, or serve several requests at once on fewer threads each"
               : fmt::format("Split the input into pieces with a smaller {}", sweep.parameter),
       saving_us, kernels},
      search.invocation().command(
          "compare",
          {{"--sweep", fmt::format("{}={},{}", sweep.parameter, sweep.points.front().value, sweep.points.back().value)},
           {"--dim", ""}}));
}

}  // namespace

void find_scaling_faults(FindingSearch& search, std::span<const Report> reports) {
  if (std::ranges::any_of(reports, [](const Report& report) { return report.latency->disturbed; })) return;
  const Report::Sweep& sweep = *search.report().sweep;
  if (sweep.parameter == Report::Sweep::kThreads) find_slower_with_threads(search, sweep, reports);
  find_poor_scaling(search, sweep, reports.front());
}

}  // namespace onnxscope
