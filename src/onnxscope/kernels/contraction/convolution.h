#pragma once

#include <optional>
#include <vector>

#include "onnxscope/kernels/contraction/contraction_support.h"
#include "onnxscope/kernels/simd/convolution.h"

namespace onnxscope {

// The geometry of a convolution node.
class ConvolutionGeometry {
 public:
  struct Plan {
    simd::Convolution sizes(const Tensor& x, const Tensor& y) const;  // with no operands yet

    int64_t groups;
    std::vector<simd::SlidingAxis> axes;
    std::optional<simd::PaddedLayout> layout;  // unless an operand is empty
  };

  ConvolutionGeometry(const Attributes& attributes, bool transposed);

  bool is_transposed() const { return transposed_; }
  // For a result that is not empty.
  std::shared_ptr<const Plan> plan(const Tensor& x, const Tensor& weights) const;

 private:
  WindowAttributes window_;
  int64_t groups_;
  bool transposed_;
  PlanCache<Plan> plans_;
};

}  // namespace onnxscope
