#pragma once

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/engines/attribution.h"
#include "onnxscope/report/report.h"
#include "onnxscope/trace/statistics.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// Fills the report's latency, kernels, removed nodes and timeline, and adds the warnings of the other arguments, apart
// from the analysis'. The report's kernels are those of `statistics`, in their order. With an analysis, the report must
// hold its nodes already. Without one, and its attribution, the figures come from the trace alone.
void add_timing(Report& report, const Timeline& timeline, const TimelineStatistics& statistics,
                const Analysis* analysis = nullptr, const Attribution* attribution = nullptr);

}  // namespace onnxscope
