#pragma once

#include "onnxscope/report/report.h"

namespace onnxscope {

// Judges each kernel by the limits of `report.machine`, at the engine's number of threads. Does nothing without a
// machine.
void apply_roofline(Report& report);

// The limits to judge the report's kernels by, which ran here. A host's other guests can slow a whole measurement
// without a sign. So where a kernel passes its roof, the machine is measured once more, and the better figures kept.
Report::Machine this_machine_for(const Report& report);

}  // namespace onnxscope
