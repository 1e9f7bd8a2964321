#pragma once

#include <string_view>

#include "onnxscope/report/arrow_abi.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// Fills `stream` with a copy of one list, such as "kernels" or "diff.totals", which the caller must release. A list has
// the same schema in every report, even where it is empty. Throws for a list that reports do not have.
void export_table(const Report& report, std::string_view list, ArrowArrayStream& stream);

}  // namespace onnxscope
