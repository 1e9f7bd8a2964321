#pragma once

#include "onnxscope/analysis/inputs.h"
#include "onnxscope/base/file.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// The model in a file that was read already, since a pipe cannot be read a second time.
std::shared_ptr<const Graph> graph_of_file(const Path& path, const Bytes& contents);

// By what the file holds: a saved report as it is, a trace's times, or a model's costs for these inputs.
Report report_of_file(const Path& path, const InputOptions& inputs);

}  // namespace onnxscope
