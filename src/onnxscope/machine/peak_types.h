#pragma once

#include <string_view>
#include <vector>

#include "onnxscope/format/data_type.h"

namespace onnxscope {

// The types that a peak is for, by any name that a data sheet might use, in any case. There are several for "fp8".
// Throws for an unknown name, and lists the known ones.
std::vector<DataType> peak_types_named(std::string_view name);

}  // namespace onnxscope
