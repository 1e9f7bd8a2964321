#pragma once

#include <cstdint>

#include "onnxscope/kernels/kernel.h"
#include "onnxscope/kernels/strided.h"

namespace onnxscope {

// These copy between a tensor that is seen as `split` and a part of it, which starts at `offset` on the middle axis.
// They return the part's size on that axis.
int64_t insert_part(const Tensor& part, const AxisSplit& split, int64_t offset, Tensor& whole);
int64_t extract_part(const Tensor& whole, const AxisSplit& split, int64_t offset, Tensor& part);

// Gives the first output a copy of a tensor, or shares a sequence with it.
void pass_on(const Datum& datum, KernelCall& call);

}  // namespace onnxscope
