#pragma once

#include <vector>

#include "onnxscope/kernels/quantized/requantization.h"

// Kernels for what fusion makes of quantised operators. All their scales, and their weights, are constants. Images come
// and go with their channels last, so that a window reads runs of bytes and a vector holds neighbouring channels.
namespace onnxscope {

// With fewer channels than this, a pool or a convolution of single channels would leave most lanes idle. The float
// kernels, whose lanes run along the lines, are then faster.
inline constexpr int64_t kFewestByteChannels = 12;

// Input 0 is bytes, and input 1 the weights as Conv, Gemm or MatMul take them.
struct QuantizedProduct {
  ByteScale x;
  std::vector<int32_t> weight_zeros;  // one for each output channel
  Requantization requantization;
};

Kernel make_quantized_conv(KernelSetup& setup, const QuantizedProduct& product);
Kernel make_quantized_matmul(KernelSetup& setup, const QuantizedProduct& product);

// These two take windows that each meet the input.
Kernel make_quantized_max_pool(KernelSetup& setup, ByteScale x, ByteScale y);
Kernel make_quantized_average_pool(KernelSetup& setup, ByteScale x, ByteScale y);
Kernel make_quantized_global_average_pool(KernelSetup& setup, ByteScale x, ByteScale y);

// It takes tensors of any layout, as Concat does.
Kernel make_quantized_concat(KernelSetup& setup, const std::vector<ByteScale>& parts, ByteScale y);

}  // namespace onnxscope
