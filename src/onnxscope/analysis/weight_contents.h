#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/function_ref.h"

namespace onnxscope {

// Nothing for strings, sparse tensors, and weights whose file is missing.
std::optional<Tensor> weight_contents(const Analysis& analysis, const Weight& weight);

// Shows `visit` every element, a piece at a time and from several threads. `first` is the piece's position.
void read_as_doubles(const Tensor& tensor, FunctionRef<void(int64_t first, std::span<const double> values)> visit);

// `least` and `most` are of the finite elements.
struct WeightRange {
  double least = INFINITY, most = -INFINITY;
  int64_t zeros = 0, nans = 0, infinities = 0;

  void add(double value);
  void add(const WeightRange& part);
};

WeightRange range_of(const Tensor& tensor);

// Positions in `analysis.weights.used`.
struct DuplicateWeight {
  size_t copy, original;
};

std::vector<DuplicateWeight> find_duplicate_weights(const Analysis& analysis);

}  // namespace onnxscope
