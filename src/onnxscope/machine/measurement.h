#pragma once

#include "onnxscope/report/report.h"

namespace onnxscope {

// Measures this machine again, and takes the better of each new figure and that of an earlier measurement.
Report::Machine measure_machine_after(const Report::Machine& earlier);

// The same, and replaces what is cached.
Report::Machine improve_machine(const Report::Machine& earlier);

}  // namespace onnxscope
