#pragma once

#include <string>
#include <vector>

#include "onnxscope/report/report.h"

namespace onnxscope {

// As TraceOptions::filters says. Renumbers all that refers to a kernel by its position.
void filter_kernels(Report& report, const std::vector<std::string>& filters);

}  // namespace onnxscope
