#pragma once

#include <cstdint>

#include "onnxscope/graph/attributes.h"
#include "onnxscope/graph/dim.h"

namespace onnxscope {

// The shape of `data` with one axis replaced by the shape of `indices`.
Dims gathered_shape(const Dims& data, const Dims& indices, int64_t axis);

enum class ScatterReduction { kNone, kAdd, kMul, kMax, kMin, kMean };
inline ScatterReduction scatter_reduction(const Attributes& attributes) {
  return static_cast<ScatterReduction>(attributes.choice("reduction", {"none", "add", "mul", "max", "min", "mean"}));
}

}  // namespace onnxscope
