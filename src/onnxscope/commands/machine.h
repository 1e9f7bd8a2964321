#pragma once

#include "onnxscope/report/report.h"

namespace onnxscope {

// Measures this machine's limits anew.
Report machine_report();

}  // namespace onnxscope
