#include "onnxscope/kernels/families.h"

#include "onnxscope/kernels/kernel.h"

namespace onnxscope {

const KernelTable& KernelTable::standard() {
  static const KernelTable standard_table = [] {
    KernelTable table;
    add_convolution_kernels(table);
    add_integer_convolution_kernels(table);
    add_matmul_kernels(table);
    add_integer_matmul_kernels(table);
    add_pooling_kernels(table);
    return table;
  }();
  return standard_table;
}

}  // namespace onnxscope
