#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/report/report.h"

namespace onnxscope {

inline constexpr std::string_view kUnknownText = "?";

// "1×3×224×224", "scalar" or "?"
std::string shape_text(const Report::Extents& shape);

// As for a graph's node: its name, or else its first output's.
std::string name_of(const Report::Node& node);

// What the user knows it by. A saved report may have no labels, and then that is its name.
std::string label_of(const Report::Node& node);
const std::string& label_of(const Report::Change& change);

// A name that tells the node's module is its label. Any other is put behind the module's path, or, where a tool made it
// up, replaced by the operator: "/layer1/0/conv1/Conv" for "node_Conv_323".
void add_labels(std::vector<Report::Node>& nodes);

}  // namespace onnxscope
