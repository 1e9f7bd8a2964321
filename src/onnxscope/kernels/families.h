#pragma once

namespace onnxscope {

class KernelTable;

void add_convolution_kernels(KernelTable& table);
void add_integer_convolution_kernels(KernelTable& table);
void add_matmul_kernels(KernelTable& table);
void add_integer_matmul_kernels(KernelTable& table);
void add_pooling_kernels(KernelTable& table);
}  // namespace onnxscope
