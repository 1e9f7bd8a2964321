#pragma once

#include "onnxscope/engines/engine.h"
#include "onnxscope/measure/workload.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// Runs the workload under the session's profiler, and gives the report its engine, kernels and timeline, and the
// latency with the profiler on. The report must hold the workload's nodes. A huge graph gets fewer runs than the plan
// asks for.
Timeline add_traced_runs(Report& report, Session& session, const Workload& workload, TracePlan plan);

}  // namespace onnxscope
