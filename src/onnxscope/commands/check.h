#pragma once

#include "onnxscope/base/file.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/ops/operator.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// All that the standard forbids in a model, as report.problems. Weights files are checked too, but not read. Throws
// only for a file that holds no model.
Report check(const Path& path, const OperatorTable& operators = OperatorTable::standard());

// `path` is where the model came from, or empty. External data that is not loaded yet is looked for beside it.
Report check(const ModelProto& model, const Path& path, const OperatorTable& operators = OperatorTable::standard());

}  // namespace onnxscope
