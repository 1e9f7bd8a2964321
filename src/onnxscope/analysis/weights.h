#pragma once

#include <vector>

#include "onnxscope/analysis/inference.h"

namespace onnxscope {

// Where a value comes from, in rising order of dependence on the inputs.
enum class Origin : uint8_t {
  kStored,    // an initializer, or a Constant node's output
  kConstant,  // computed from stored values alone
  kShapes,    // computed from those and the inputs' shapes
  kData,
};

std::vector<Origin> find_origins(const Graph& graph, const Inference& inference);

struct Weight {
  ValueId value;
  NodeId user;       // the first node that takes it as a weight, if any does
  int64_t elements;  // logical
  int64_t bytes;
  DataType type;
  std::optional<Dims> shape;
};

struct Weights {
  std::vector<Weight> used;  // the largest first
  int64_t unused_tensors = 0, unused_bytes = 0;
};

// The stored values that are weights, rather than shapes, axes or indices.
Weights find_weights(const Graph& graph, const Inference& inference, const std::vector<Origin>& origins);

}  // namespace onnxscope
