#include "onnxscope/kernels/families.h"

#include "onnxscope/kernels/kernel.h"

namespace onnxscope {

const KernelTable& KernelTable::standard() {
  static const KernelTable standard_table = [] {
    KernelTable table;
    add_binary_kernels(table);
    add_convolution_kernels(table);
    add_deformable_convolution_kernels(table);
    add_filtering_kernels(table);
    add_generator_kernels(table);
    add_indexing_kernels(table);
    add_integer_convolution_kernels(table);
    add_layout_kernels(table);
    add_matmul_kernels(table);
    add_integer_matmul_kernels(table);
    add_pooling_kernels(table);
    add_reduction_kernels(table);
    add_slicing_kernels(table);
    add_unary_kernels(table);
    return table;
  }();
  return standard_table;
}

}  // namespace onnxscope
