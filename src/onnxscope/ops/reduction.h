#pragma once

#include <cstdint>
#include <span>

#include "onnxscope/ops/context.h"

namespace onnxscope {

// The axes that a Reduce operator folds, as a set of bits. An empty list stands for all of them, or for none.
uint64_t reduced_axes(std::span<const int64_t> axes, int64_t rank, bool empty_means_none);

// The shape rule of the Reduce operators. The axes are an attribute, or the input at `axes_input`.
void reduce_shape(OpContext& context, int axes_input);

}  // namespace onnxscope
