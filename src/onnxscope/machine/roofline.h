#pragma once

#include "onnxscope/report/report.h"

namespace onnxscope {

// Judges each kernel by the limits of `report.machine`, at the engine's number of threads, and bounds the latency of
// the nodes. Does nothing without a machine.
void apply_roofline(Report& report);

}  // namespace onnxscope
