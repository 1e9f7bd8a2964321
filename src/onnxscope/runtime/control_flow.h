#pragma once

#include "onnxscope/runtime/executor.h"
#include "onnxscope/runtime/program.h"

namespace onnxscope {

// Runs an If, a Loop, a Scan or a SequenceMap, from the executor's values into them.
void run_control_flow(Executor& executor, const Step& step);

}  // namespace onnxscope
