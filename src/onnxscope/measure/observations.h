#pragma once

#include <map>

#include "onnxscope/analysis/observed.h"
#include "onnxscope/engines/engine.h"
#include "onnxscope/measure/workload.h"

namespace onnxscope {

// What a trace shows of the model's own tensors, loops and branches. Whatever changed from one execution to the next
// is left out.
Observations observations_in(const Timeline& timeline, const Attribution& attribution, const Graph& graph);

using OutputShapes = std::map<ValueId, Shape>;

// Of the outputs whose shapes the analysis does not know. It takes a run, where there are any.
OutputShapes open_output_shapes(Session& session, const Workload& workload);

}  // namespace onnxscope
