#pragma once

#include "onnxscope/graph/tensor.h"
#include "onnxscope/runtime/plan.h"

// When a step's results are bytes that exist already. Its shape rule has accepted the shapes.
namespace onnxscope {

// Whether the call's one output is all of its first input. An input has elements only where they are known already.
bool only_renames(const Plan::Call& call);

// Whether `part` is one run of `whole`'s bytes, given that it was cut from it along one axis.
bool is_contiguous_part(const Tensor& part, const Tensor& whole);

}  // namespace onnxscope
