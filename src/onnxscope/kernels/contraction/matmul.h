#pragma once

#include <vector>

#include "onnxscope/kernels/contraction/contraction_support.h"
#include "onnxscope/ops/matmul.h"

namespace onnxscope {

// The geometry of a matrix product's node, for float and integer kernels alike.
class ProductGeometry {
 public:
  struct Operand {
    int64_t element(int64_t product, int64_t row, int64_t column) const {
      return matrices[product] * matrix_stride + (transposed ? column * stride + row : row * stride + column);
    }

    std::vector<int64_t> matrices;  // which of its matrices each product takes
    int64_t matrix_stride, stride;
    bool transposed;
  };

  // Where every product shares b, they become a single tall one.
  struct Plan {
    int64_t count, m, n, k;
    Operand a, b;
  };

  explicit ProductGeometry(const Attributes& attributes) : a_(attributes, "A"), b_(attributes, "B") {}

  // For a result that is not empty.
  std::shared_ptr<const Plan> plan(const Tensor& a, const Tensor& b) const;

 private:
  OperandLayout a_, b_;
  PlanCache<Plan> plans_;
};

}  // namespace onnxscope
