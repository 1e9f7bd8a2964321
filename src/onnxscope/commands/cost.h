#pragma once

#include <memory>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/file.h"
#include "onnxscope/measure/samples.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// Maps the model, touching no weight. A missing weights file is no error.
std::shared_ptr<const Graph> open_graph(const Path& path);

// The model, its totals, nodes and weights. `path` may be empty. With `symbolic`, each node gets its formulas too.
Report cost_report(const Analysis& analysis, const Path& path, bool symbolic = false);

struct CostOptions {
  InputOptions inputs;
  std::optional<InputSample> data;
  bool symbolic = false;
  std::optional<Report::Machine> machine;  // on which to bound the latency
  Path save_shapes;                        // where to save the model with its shapes, which needs its `path`
};

// The whole of the cost command.
Report count_costs(const std::shared_ptr<const Graph>& graph, const Path& path, const CostOptions& options,
                   const OperatorTable& operators = OperatorTable::standard());

}  // namespace onnxscope
