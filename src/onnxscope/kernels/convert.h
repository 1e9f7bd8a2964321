#pragma once

#include "onnxscope/format/narrow_float.h"
#include "onnxscope/graph/tensor.h"
#include "onnxscope/kernels/kernel.h"

namespace onnxscope {

// What becomes of a number that an 8-bit float cannot hold.
struct Narrowing {
  bool saturate = false;
  ExponentRounding rounding = ExponentRounding::kNearest;
};

// As Cast does, between any real types and strings. The sizes must be equal; `from` need not be aligned.
void convert(const Tensor& from, Tensor& to, Narrowing narrowing = {});
// Always aligned. It shares the elements of an aligned tensor that has the type already.
Tensor convert(const Tensor& from, DataType type);

// From the type that a tensor has, to the one that a kernel computes in.
using ComputeType = DataType (*)(DataType);

// Lets a kernel serve more types than it knows, by converting its inputs (constants only once) and its allocated
// outputs. Packed inputs are passed as they are. Where no input needs converting, the result is `kernel` itself.
Kernel computing_in(ComputeType compute_type, const KernelSetup& setup, Kernel kernel);

// For float16 and bfloat16.
Kernel in_float32(const KernelSetup& setup, Kernel kernel);

}  // namespace onnxscope
