#pragma once

#include <memory>

#include "onnxscope/graph/graph.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// A trace knows nodes only by their names, and older ones do not even escape those. This is `graph` itself where every
// name is plain and unique, and otherwise a copy in which the others are replaced.
std::shared_ptr<const Graph> with_traceable_names(const std::shared_ptr<const Graph>& graph);

// The graph that a trace was made of: the one with those names, if the trace shows any of them.
std::shared_ptr<const Graph> as_named_in(const Timeline& timeline, const std::shared_ptr<const Graph>& graph);

}  // namespace onnxscope
