#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnxscope/analysis/inputs.h"
#include "onnxscope/base/file.h"
#include "onnxscope/graph/graph.h"
#include "onnxscope/report/report.h"
#include "onnxscope/trace/statistics.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

struct TraceOptions {
  RunSelection runs;
  // Keeps the kernels with one of these, in any case, in their own or their nodes' names or operators. Shares and
  // latency stay those of the whole.
  std::vector<std::string> filters;
  std::optional<Report::Machine> machine;  // the one that the trace was made on

  std::shared_ptr<const Graph> model;      // may be null
  Path model_path;                         // may be empty
  std::shared_ptr<const Graph> optimized;  // as the traced session saved it; may be null
  InputOptions inputs;                     // those not given are taken from the trace
  const OperatorTable* operators = &OperatorTable::standard();
};

// The report on a trace that was made elsewhere.
Report trace_report(const Timeline& timeline, const TraceOptions& options = {});

}  // namespace onnxscope
