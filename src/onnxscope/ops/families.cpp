#include "onnxscope/ops/families.h"

#include "onnxscope/ops/operator.h"

namespace onnxscope {

const OperatorTable& OperatorTable::standard() {
  static const OperatorTable standard_table = [] {
    OperatorTable table;
    add_constant_operators(table);
    add_control_flow_operators(table);
    add_convolution_operators(table);
    add_matmul_operators(table);
    add_pooling_operators(table);
    add_normalization_operators(table);
    add_softmax_operators(table);
    add_resize_operators(table);
    return table;
  }();
  return standard_table;
}

}  // namespace onnxscope
