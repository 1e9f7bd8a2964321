#pragma once

#include "onnxscope/advice/invocation.h"
#include "onnxscope/engines/habits.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

struct Analysis;

// Says what could be changed, once the roofline is applied and duplicate weights are marked. `analysis` is null for a
// trace without its model, which then lacks the findings that need a graph.
void add_findings(Report& report, const EngineHabits& habits, const Analysis* analysis, Invocation invocation);

// A doubt about the measurement first, then by the time that each could save.
void rank_findings(Report& report);

}  // namespace onnxscope
