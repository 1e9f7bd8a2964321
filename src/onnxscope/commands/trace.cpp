#include "onnxscope/commands/trace.h"

#include "onnxscope/advice/findings.h"
#include "onnxscope/base/error.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/inspect.h"
#include "onnxscope/commands/kernel_filter.h"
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
  add_findings(report, onnxruntime_habits(), analysis ? &*analysis : nullptr, invocation_in(report));
  if (!options.filters.empty()) filter_kernels(report, options.filters);
  return report;
}

}  // namespace onnxscope
