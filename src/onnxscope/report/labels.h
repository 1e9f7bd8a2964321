#pragma once

#include <string>
#include <string_view>

#include "onnxscope/report/report.h"

namespace onnxscope {

inline constexpr std::string_view kUnknownText = "?";

// "1×3×224×224", "scalar" or "?"
std::string shape_text(const Report::Extents& shape);

// As for a graph's node.
std::string label_of(const Report::Node& node);

}  // namespace onnxscope
