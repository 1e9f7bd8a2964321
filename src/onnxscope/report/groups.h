#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/report/report.h"

namespace onnxscope {

// Adds up the kernels, or the nodes of a report without timing, by "op", "module", "shape" or "provider", the dearest
// group first. By "node" there are no groups. `depth` keeps that many levels of a module's path; 0 keeps all.
std::vector<Report::Group> group_rows(const Report& report, std::string_view by, int depth = 0);

// The scope in a node's name: "/layer.3/attn" for "/layer.3/attn/MatMul".
std::string module_of(std::string_view name);

}  // namespace onnxscope
