#pragma once

#include <string_view>
#include <vector>

#include "onnxscope/report/report.h"

namespace onnxscope {

// Adds up the kernels, or the nodes of a report without timing, by "op", "module", "block" (modules, with repeated
// ones summed), "class", "shape" or "provider", the dearest group first. By "node" there are no groups. `depth` keeps
// that many levels of a module's path; 0 keeps all.
std::vector<Report::Group> group_rows(const Report& report, std::string_view by, int depth = 0);

}  // namespace onnxscope
