#pragma once

#include <string>
#include <string_view>

#include "onnxscope/report/report.h"

namespace onnxscope {

inline constexpr std::string_view kUnknownText = "?";

// "1×3×224×224", "scalar" or "?"
std::string shape_text(const Report::Extents& shape);
// Its name, or its operator and id where it has none.
std::string node_label(const Report::Node& node);

}  // namespace onnxscope
