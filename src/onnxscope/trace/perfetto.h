#pragma once

#include <string>

#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// The Timeline as JSON that ui.perfetto.dev and chrome://tracing open: kernels nested in their runs and owners under
// their nodes' names, a track for each worker and device stream, and a counter for the allocator.
std::string to_perfetto(const Timeline& timeline);

}  // namespace onnxscope
