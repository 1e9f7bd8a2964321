#pragma once

#include <memory>

#include "onnxscope/runtime/options.h"
#include "onnxscope/runtime/program.h"
#include "onnxscope/runtime/refusals.h"

namespace onnxscope {

// Finds what is known of every value, folds constants, and lists the nodes that are left as steps, without kernels.
Program lower(std::shared_ptr<const Graph> graph, const RuntimeSessionOptions& options, Refusals& refusals);

// Drops the steps whose results nothing reads.
void remove_dead_steps(Program& program);

}  // namespace onnxscope
