#pragma once

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/file.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// What is in a model, with its dimensions left open. Shapes that contradict each other do not stop it.
Report inspect(std::shared_ptr<const Graph> graph, const Path& path, bool read_weights = false);

// These read the weights, and fill in report.weights, which must be those of `analysis`.
void add_weight_ranges(Report& report, const Analysis& analysis);
void mark_duplicate_weights(Report& report, const Analysis& analysis);

}  // namespace onnxscope
