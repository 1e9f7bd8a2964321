#pragma once

#include <string>

#include "onnxscope/report/report.h"

namespace onnxscope {

// Each node's cost and its kernel's time, as an attachment: a JSON file to drop onto the model while Netron shows it.
std::string render_netron(const Report& report);

}  // namespace onnxscope
