#include "onnxscope/commands/trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "onnxscope/advice/findings.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/text.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/inspect.h"
#include "onnxscope/engines/onnxruntime/habits.h"
#include "onnxscope/engines/onnxruntime/matching/attribute.h"
#include "onnxscope/engines/onnxruntime/node_names.h"
#include "onnxscope/engines/onnxruntime/providers.h"
#include "onnxscope/machine/roofline.h"
#include "onnxscope/measure/observations.h"
#include "onnxscope/measure/timing.h"

namespace onnxscope {
namespace {

Analysis analyze_as_traced(const Timeline& timeline, const Graph& ran, const TraceOptions& options) {
  Analysis analysis;
  naming_file(options.model_path, [&] {
    InputOptions inputs = options.inputs;
    take_input_shapes(timeline, ran, inputs);
    analysis = analyze(options.model, inputs, *options.operators);
  });
  return analysis;
}

bool passes_filters(const Report& report, const Report::Kernel& kernel, const std::vector<std::string>& filters) {
  std::string names = fmt::format("{}\n{}\n{}", kernel.name, kernel.label, kernel.op_type);
  for (const int64_t id : kernel.nodes)
    names += fmt::format("\n{}\n{}", report.nodes[id].name, report.nodes[id].op_type);
  names = lowercase(names);
  return std::ranges::any_of(filters,
                             [&](const std::string& filter) { return contains_any(names, {lowercase(filter)}); });
}

// Renumbers all that refers to a kernel by its position.
void filter_kernels(Report& report, const std::vector<std::string>& filters) {
  std::vector<Report::Count> positions;
  for (Report::Kernel& kernel : std::exchange(report.kernels, {})) {
    const bool kept = passes_filters(report, kernel, filters);
    positions.push_back(kept ? Report::Count(report.kernels.size()) : std::nullopt);
    if (kept) report.kernels.push_back(std::move(kernel));
  }
  for (Report::Kernel& kernel : report.kernels)
    kernel.parent = kernel.parent ? positions[*kernel.parent] : std::nullopt;
  std::erase_if(report.timeline, [&](const Report::Span& span) { return !positions[span.kernel]; });
  for (Report::Span& span : report.timeline) span.kernel = *positions[span.kernel];
  const auto dropped = [&](int64_t kernel) { return !positions[kernel]; };
  std::erase_if(report.findings, [&](const Report::Finding& finding) {
    return !finding.kernels.empty() && std::ranges::all_of(finding.kernels, dropped);
  });
  for (Report::Finding& finding : report.findings) {
    std::erase_if(finding.kernels, dropped);
    for (int64_t& kernel : finding.kernels) kernel = *positions[kernel];
  }
  report.warnings.push_back({"filtered", fmt::format("only the {} of {} kernels that match {} are listed",
                                                     report.kernels.size(), positions.size(), list_of(filters))});
}

}  // namespace

Report trace_report(const Timeline& timeline, const TraceOptions& options) {
  const InputOptions& inputs = options.inputs;
  require(options.model || !options.optimized,
          "the optimised model is of use only beside the original: give --model too");
  require(options.model || (inputs.dims.empty() && inputs.shapes.empty() && inputs.values.empty()),
          "dimensions, shapes and values describe a model's inputs: give --model too");
  const TimelineStatistics statistics = compute_statistics(timeline, options.runs);
  Report report;
  std::optional<Analysis> analysis;
  if (options.model) {
    const std::shared_ptr<const Graph> ran = as_named_in(timeline, options.model);
    analysis = analyze_as_traced(timeline, *ran, options);
    const Attribution attribution = attribute(timeline, *analysis, *ran, options.optimized.get());
    if (depends_on_data(*analysis))
      analysis =
          as_observed(std::move(*analysis), observations_in(timeline, attribution, *options.model), *options.operators);
    report = cost_report(*analysis, options.model_path);
    mark_duplicate_weights(report, *analysis);
    add_timing(report, timeline, statistics, &*analysis, &attribution);
  } else {
    add_timing(report, timeline, statistics);
  }
  report.command = "trace";
  report.engine = engine_of_trace(timeline);
  report.machine = options.machine;
  apply_roofline(report);
  add_findings(report, kOnnxruntimeHabits, analysis ? &*analysis : nullptr);
  if (!options.filters.empty()) filter_kernels(report, options.filters);
  return report;
}

}  // namespace onnxscope
