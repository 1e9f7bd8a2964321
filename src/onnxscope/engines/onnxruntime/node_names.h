#pragma once

#include <memory>

#include "onnxscope/graph/graph.h"

namespace onnxscope {

// A trace knows nodes only by their names, and older ones do not even escape those. This is `graph` itself where every
// name is plain and unique, and otherwise a copy in which the others are replaced.
std::shared_ptr<const Graph> with_traceable_names(const std::shared_ptr<const Graph>& graph);

}  // namespace onnxscope
