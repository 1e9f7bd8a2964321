#pragma once

#include "onnxscope/engines/attribution.h"

namespace onnxscope {

// Ties onnxruntime's kernels to the original nodes. `ran` is the graph that it was given: the analysed one, or a copy
// that differs only in its nodes' names. `optimized` is the graph that it saved, where that is at hand.
Attribution attribute(const Timeline& timeline, const Analysis& analysis, const Graph& ran, const Graph* optimized);

// Adds to `options` the shapes that the trace shows for inputs whose dimensions are open and not given.
void take_input_shapes(const Timeline& timeline, const Graph& graph, InputOptions& options);

}  // namespace onnxscope
