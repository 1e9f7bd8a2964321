#pragma once

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

enum class LossReduction { kMean, kSum, kNone };

inline LossReduction loss_reduction(const Attributes& attributes) {
  return static_cast<LossReduction>(attributes.choice("reduction", {"mean", "sum", "none"}));
}

}  // namespace onnxscope
