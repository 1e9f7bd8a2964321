#pragma once

namespace onnxscope {

class OperatorTable;

void add_cast_operators(OperatorTable& table);
void add_classical_operators(OperatorTable& table);
void add_constant_operators(OperatorTable& table);
void add_control_flow_operators(OperatorTable& table);
void add_convolution_operators(OperatorTable& table);
void add_elementwise_operators(OperatorTable& table);
void add_generator_operators(OperatorTable& table);
void add_indexing_operators(OperatorTable& table);
void add_layout_operators(OperatorTable& table);
void add_matmul_operators(OperatorTable& table);
void add_packing_operators(OperatorTable& table);
void add_pooling_operators(OperatorTable& table);
void add_normalization_operators(OperatorTable& table);
void add_quantization_operators(OperatorTable& table);
void add_qonnx_operators(OperatorTable& table);
void add_reduction_operators(OperatorTable& table);
void add_reshape_operators(OperatorTable& table);
void add_sequence_operators(OperatorTable& table);
void add_slicing_operators(OperatorTable& table);
void add_softmax_operators(OperatorTable& table);
void add_resize_operators(OperatorTable& table);
void add_fused_normalization_operators(OperatorTable& table);
void add_gated_activation_operators(OperatorTable& table);
void add_attention_operators(OperatorTable& table);
void add_contrib_attention_operators(OperatorTable& table);
void add_rotary_operators(OperatorTable& table);
void add_linear_attention_operators(OperatorTable& table);
void add_expert_operators(OperatorTable& table);
void add_einsum_operators(OperatorTable& table);
void add_recurrent_operators(OperatorTable& table);
void add_sampling_operators(OperatorTable& table);
void add_signal_operators(OperatorTable& table);
void add_loss_operators(OperatorTable& table);
void add_text_operators(OperatorTable& table);

}  // namespace onnxscope
