#pragma once

#include <cstdint>

#include "onnxscope/graph/attributes.h"
#include "onnxscope/graph/dim.h"

namespace onnxscope {

// FLOPs for each rotated element: two products and their sum.
inline constexpr int64_t kRotarySteps = 3;

// Of RotaryEmbedding, whose inputs come in another order in com.microsoft.
struct RotaryAttributes {
  RotaryAttributes(const Attributes& attributes, const Node& node);

  // Without `num_heads`, a head is as wide as its angles cover.
  Dim head_size(const Dims& x, const Dim& angles) const;
  Dim rotated(const Dim& head_size) const { return rotated_size > 0 ? rotated_size : head_size; }

  int cos_input, positions_input;  // the sines follow the cosines
  bool interleaved;                // pairs are neighbours, rather than half a head apart
  int64_t heads, rotated_size;     // 0 where not given
};

}  // namespace onnxscope
