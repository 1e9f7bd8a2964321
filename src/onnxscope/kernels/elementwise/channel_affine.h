#pragma once

#include <vector>

#include "onnxscope/kernels/kernel.h"
#include "onnxscope/kernels/simd/elementwise.h"

namespace onnxscope {

// y = activation(x * scale + shift) in float32, with a scale and a shift for each index along axis 1. It works in
// place.
Kernel make_channel_affine(std::vector<float> scale, std::vector<float> shift, simd::Activation activation);

}  // namespace onnxscope
