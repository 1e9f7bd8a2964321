#pragma once

#include <algorithm>
#include <cstdint>

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

struct LinearAttentionAttributes {
  static constexpr int kStateInput = 3;
  static constexpr int kDecayInput = 4;
  static constexpr int kRateInput = 5;

  explicit LinearAttentionAttributes(const Attributes& attributes);

  int64_t output_heads() const { return std::max(query_heads, state_heads); }

  int64_t query_heads, state_heads;
  bool decays;    // the state fades before each update
  bool corrects;  // the update is what the state fails to recall: the delta rule
};

}  // namespace onnxscope
