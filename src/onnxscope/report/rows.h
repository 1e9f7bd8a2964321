#pragma once

#include <string_view>
#include <vector>

#include "onnxscope/report/fields.h"

// One of a report's lists as a table. `list` is a path in the JSON, such as "nodes" or "diff.kernels".
namespace onnxscope {

// Shows `visitor` that list and nothing around it, or nothing at all where its section is absent.
void visit_list(FieldVisitor& visitor, const Report& report, std::string_view list);

struct Cell {
  std::string_view column;
  FieldVisitor::Slot slot;
};

// Calls `visit` with the plain fields of each item. Objects and lists inside an item are left out.
void for_each_row(const Report& report, std::string_view list, FunctionRef<void(const std::vector<Cell>&)> visit);

}  // namespace onnxscope
