#pragma once

#include <cstdint>

#include "onnxscope/graph/tensor.h"

// Floats that are too near zero to have a leading one. Many processors multiply them a hundred times more slowly.
namespace onnxscope {

// 0 for any type but float32. The tensor need not be aligned.
int64_t count_denormals(const Tensor& tensor);
// Of float32: a copy with zeros in their place.
Tensor without_denormals(const Tensor& tensor);

}  // namespace onnxscope
