#pragma once

#include "onnxscope/engines/engine.h"
#include "onnxscope/measure/workload.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// Runs the workload under the session's profiler. A huge graph gets fewer runs than the plan asks for.
TracedRuns trace_runs(Session& session, const Workload& workload, TracePlan plan);

// Gives the report its engine, kernels and timeline, and the latency with the profiler on. The report must hold the
// analysis' nodes.
void add_traced_runs(Report& report, const Session& session, const TracedRuns& traced, const Analysis& analysis,
                     bool with_counters = false);

}  // namespace onnxscope
