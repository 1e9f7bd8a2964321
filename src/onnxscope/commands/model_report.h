#pragma once

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/file.h"
#include "onnxscope/report/report.h"

// The parts of a report that say what is in a model, rather than what it costs.
namespace onnxscope {

Report::Model model_header(const ModelProto& proto, const Path& path);  // without inputs and outputs
Report::Model model_section(const Analysis& analysis, const Path& path);
std::vector<Report::Dimension> dimension_rows(const Analysis& analysis);
Report::Value value_row(const Analysis& analysis, ValueId value, bool symbolic);
Report::Value weight_row(const Analysis& analysis, const Weight& weight);

}  // namespace onnxscope
