#pragma once

#include <cstdint>

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

// Of Softmax, LogSoftmax and Hardmax.
struct SoftmaxAttributes {
  SoftmaxAttributes(const Attributes& attributes, int opset)
      : flattens(opset < 13), axis(attributes.integer("axis", flattens ? 1 : -1)) {}

  bool flattens;  // takes `axis` and all after it as one
  int64_t axis;
};

// FLOPs for each element: maximum, subtract, exponential, sum and divide.
inline constexpr int64_t kSoftmaxSteps = 5;

}  // namespace onnxscope
