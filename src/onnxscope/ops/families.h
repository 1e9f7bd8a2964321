#pragma once

namespace onnxscope {

class OperatorTable;

void add_constant_operators(OperatorTable& table);
void add_control_flow_operators(OperatorTable& table);
void add_convolution_operators(OperatorTable& table);
void add_matmul_operators(OperatorTable& table);
void add_pooling_operators(OperatorTable& table);
void add_normalization_operators(OperatorTable& table);
void add_softmax_operators(OperatorTable& table);
void add_resize_operators(OperatorTable& table);

}  // namespace onnxscope
