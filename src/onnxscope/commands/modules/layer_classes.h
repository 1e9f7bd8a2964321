#pragma once

#include <string>

#include "onnxscope/analysis/analysis.h"

namespace onnxscope {

// The class of torch.nn that holds this node's weights and computes it, such as "Conv2d" or "Linear"; otherwise empty.
std::string class_with_weights(const Analysis& analysis, const Node& node);

// The same, for a module that is nothing but this node: "ReLU".
std::string class_without_weights(const Analysis& analysis, const Node& node);

// A convolution or a product of matrices, in any of their quantised or fused forms.
bool is_product(const Node& node);

}  // namespace onnxscope
