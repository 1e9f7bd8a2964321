#pragma once

#include <string_view>
#include <vector>

#include "onnxscope/report/fields.h"

namespace onnxscope {

struct Cell {
  std::string_view column;
  FieldVisitor::Slot slot;
};

// Calls `visit` with the plain fields of each item of a list, such as "nodes" or "diff.kernels". Every row has the same
// columns: objects and lists inside an item are left out.
void for_each_row(const Report& report, std::string_view list, FunctionRef<void(const std::vector<Cell>&)> visit);

}  // namespace onnxscope
