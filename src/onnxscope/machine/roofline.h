#pragma once

#include <string_view>

#include "onnxscope/report/report.h"

namespace onnxscope {

// Judges each kernel by the limits of `report.machine`, at the engine's number of threads, and bounds the latency of
// the nodes. Does nothing without a machine.
void apply_roofline(Report& report);

// Whether an execution provider computes on the processor. The built-in engine does.
bool is_cpu_provider(std::string_view provider);

}  // namespace onnxscope
