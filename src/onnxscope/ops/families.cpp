#include "onnxscope/ops/families.h"

#include "onnxscope/ops/operator.h"

namespace onnxscope {

const OperatorTable& OperatorTable::standard() {
  static const OperatorTable standard_table = [] {
    OperatorTable table;
    add_cast_operators(table);
    add_classical_operators(table);
    add_constant_operators(table);
    add_control_flow_operators(table);
    add_convolution_operators(table);
    add_elementwise_operators(table);
    add_generator_operators(table);
    add_indexing_operators(table);
    add_layout_operators(table);
    add_matmul_operators(table);
    add_packing_operators(table);
    add_pooling_operators(table);
    add_normalization_operators(table);
    add_quantization_operators(table);
    add_qonnx_operators(table);
    add_reduction_operators(table);
    add_reshape_operators(table);
    add_sequence_operators(table);
    add_slicing_operators(table);
    add_softmax_operators(table);
    add_resize_operators(table);
    add_fused_normalization_operators(table);
    add_gated_activation_operators(table);
    add_attention_operators(table);
    add_contrib_attention_operators(table);
    add_rotary_operators(table);
    add_linear_attention_operators(table);
    add_expert_operators(table);
    add_einsum_operators(table);
    add_recurrent_operators(table);
    add_sampling_operators(table);
    add_signal_operators(table);
    add_loss_operators(table);
    add_text_operators(table);
    return table;
  }();
  return standard_table;
}

}  // namespace onnxscope
