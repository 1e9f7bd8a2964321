#pragma once

#include <cstdint>
#include <vector>

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

struct BatchNormAttributes {
  BatchNormAttributes(const Attributes& attributes, const Node& node);

  float epsilon;
  float momentum;
  bool spatial;   // one statistic for each channel, rather than for each element of a sample
  bool training;  // normalises by the batch's own statistics
};

// Of LayerNormalization and RMSNormalization, which normalise over `axis` and all after it.
struct LayerNormAttributes {
  explicit LayerNormAttributes(const Attributes& attributes);

  int64_t axis;
  float epsilon;
  DataType stash_type;
};

struct LrnAttributes {
  explicit LrnAttributes(const Attributes& attributes);

  int64_t size;
  float alpha, beta, bias;
};

// The axes over which MeanVarianceNormalization takes its statistics, as written.
std::vector<int64_t> mean_variance_axes(const Attributes& attributes);

// FLOPs for each element, without the bias: mean, subtract, square, sum, divide and scale; an RMS norm has the last
// four.
inline constexpr int64_t kLayerNormSteps = 6;
inline constexpr int64_t kRmsNormSteps = 4;

}  // namespace onnxscope
