#include "onnxscope/kernels/families.h"

#include "onnxscope/kernels/kernel.h"

namespace onnxscope {

const KernelTable& KernelTable::standard() {
  static const KernelTable standard_table = [] {
    KernelTable table;
    add_binary_kernels(table);
    add_classical_kernels(table);
    add_linear_model_kernels(table);
    add_support_vector_kernels(table);
    add_tree_ensemble_kernels(table);
    add_convolution_kernels(table);
    add_deformable_convolution_kernels(table);
    add_filtering_kernels(table);
    add_generator_kernels(table);
    add_indexing_kernels(table);
    add_integer_convolution_kernels(table);
    add_layout_kernels(table);
    add_matmul_kernels(table);
    add_integer_matmul_kernels(table);
    add_block_matmul_kernels(table);
    add_packing_kernels(table);
    add_pooling_kernels(table);
    add_quantization_kernels(table);
    add_reduction_kernels(table);
    add_sequence_kernels(table);
    add_slicing_kernels(table);
    add_text_kernels(table);
    add_unary_kernels(table);
    add_softmax_kernels(table);
    add_channel_normalization_kernels(table);
    add_layer_normalization_kernels(table);
    add_gated_activation_kernels(table);
    add_attention_kernels(table);
    add_rotary_kernels(table);
    add_contrib_attention_kernels(table);
    add_group_query_attention_kernels(table);
    add_recurrent_kernels(table);
    add_resize_kernels(table);
    add_einsum_kernels(table);
    add_expert_kernels(table);
    add_linear_attention_kernels(table);
    add_sampling_kernels(table);
    add_detection_kernels(table);
    add_signal_kernels(table);
    add_loss_kernels(table);
    return table;
  }();
  return standard_table;
}

}  // namespace onnxscope
