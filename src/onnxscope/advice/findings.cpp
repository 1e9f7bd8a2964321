#include "onnxscope/advice/findings.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "onnxscope/advice/families.h"
#include "onnxscope/measure/disturbance.h"

namespace onnxscope {

void add_findings(Report& report, const EngineHabits& habits, const Analysis* analysis, Invocation invocation) {
  FindingSearch search(report, habits, std::move(invocation));
  find_provider_fallback(search);
  find_expanded_operators(search);
  find_emulated_float16(search);
  if (analysis != nullptr) {
    find_quantized_in_float(search, *analysis);
    find_denormal_weights(search, *analysis);
    find_graph_faults(search, *analysis);
  }
  find_layout_overhead(search);
  find_thread_faults(search);
  find_kernels_below_roof(search);
  if (analysis != nullptr) find_float_products(search, *analysis);
  find_duplicate_weights(search);
  if (report.latency) {
    find_slow_first_run(search, *report.latency);
    find_noisy_measurement(search, *report.latency);
  }
  rank_findings(report);
}

void rank_findings(Report& report) {
  std::ranges::stable_sort(report.findings, std::greater(), [](const Report::Finding& finding) {
    return finding.kind == kNoisyMeasurement ? std::numeric_limits<double>::infinity() : finding.saving_us.value_or(0);
  });
}

}  // namespace onnxscope
