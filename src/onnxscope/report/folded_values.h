#pragma once

#include <vector>

#include "onnxscope/report/report.h"

namespace onnxscope {

// Each numbered series of one type and shape becomes one value, in the place of its first, with a name that a shell
// would expand to all of theirs: "past_key_values.{0..29}.{key,value}".
std::vector<Report::Value> folded_values(const std::vector<Report::Value>& values);

}  // namespace onnxscope
