#pragma once

#include <vector>

#include "onnxscope/engines/onnxruntime/trace/event_log.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// Ties the log's device events to the executions that launched them.
// `execution_of` gives the Timeline's execution for each of the log's nodes.
void add_device_spans(EventLog& log, const std::vector<Timeline::Id>& execution_of, Timeline& timeline);

}  // namespace onnxscope
