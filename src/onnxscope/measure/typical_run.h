#pragma once

#include <span>
#include <vector>

#include "onnxscope/report/report.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// The spans of one run, from its start. Of a very long run, only the longest are kept. `positions` gives
// each of the Timeline's kernels its place in the report.
std::vector<Report::Span> spans_of_run(const Timeline& timeline, Timeline::Id run, std::span<const int64_t> positions);

}  // namespace onnxscope
