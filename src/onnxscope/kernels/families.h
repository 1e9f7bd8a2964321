#pragma once

namespace onnxscope {

class KernelTable;

void add_binary_kernels(KernelTable& table);
void add_classical_kernels(KernelTable& table);
void add_linear_model_kernels(KernelTable& table);
void add_support_vector_kernels(KernelTable& table);
void add_tree_ensemble_kernels(KernelTable& table);
void add_convolution_kernels(KernelTable& table);
void add_deformable_convolution_kernels(KernelTable& table);
void add_filtering_kernels(KernelTable& table);
void add_generator_kernels(KernelTable& table);
void add_indexing_kernels(KernelTable& table);
void add_integer_convolution_kernels(KernelTable& table);
void add_layout_kernels(KernelTable& table);
void add_matmul_kernels(KernelTable& table);
void add_integer_matmul_kernels(KernelTable& table);
void add_block_matmul_kernels(KernelTable& table);
void add_packing_kernels(KernelTable& table);
void add_pooling_kernels(KernelTable& table);
void add_quantization_kernels(KernelTable& table);
void add_reduction_kernels(KernelTable& table);
void add_sequence_kernels(KernelTable& table);
void add_slicing_kernels(KernelTable& table);
void add_text_kernels(KernelTable& table);
void add_unary_kernels(KernelTable& table);
void add_softmax_kernels(KernelTable& table);
void add_channel_normalization_kernels(KernelTable& table);
void add_layer_normalization_kernels(KernelTable& table);
void add_gated_activation_kernels(KernelTable& table);
void add_attention_kernels(KernelTable& table);
void add_rotary_kernels(KernelTable& table);
void add_contrib_attention_kernels(KernelTable& table);
void add_group_query_attention_kernels(KernelTable& table);
void add_recurrent_kernels(KernelTable& table);
void add_resize_kernels(KernelTable& table);
void add_einsum_kernels(KernelTable& table);
void add_expert_kernels(KernelTable& table);
void add_linear_attention_kernels(KernelTable& table);
void add_sampling_kernels(KernelTable& table);
void add_detection_kernels(KernelTable& table);
void add_signal_kernels(KernelTable& table);
void add_loss_kernels(KernelTable& table);

}  // namespace onnxscope
