#include <algorithm>
#include <cmath>

#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/parallel/parallel_for.h"
#include "simd_targets.h"

namespace onnxscope::simd {
namespace {

ON_EVERY_TARGET(MatrixProduct);

float element_of(Matrix matrix, int64_t row, int64_t column) {
  return matrix.data[matrix.transposed ? column * matrix.stride + row : row * matrix.stride + column];
}

TEST_P(MatrixProduct, MatchesTheDefinitionForAnyShapeLayoutAndEpilogue) {
  const int64_t sizes[][3] = {{1, 1, 1},    {1, 300, 45},  {70, 1, 33},   {5, 7, 0},
                              {13, 49, 20}, {7, 130, 800}, {110, 9, 400}, {1, 4200, 3}};
  for (int trial = 0; trial < 64; ++trial) {
    const auto [m, n, k] = sizes[trial % 8];
    const ThreadLimit limit(1 + trial % 3);
    const std::vector<float> a = random_floats(m * k), b = random_floats(k * n), bias = random_floats(m + n);
    const std::vector<float> residual = random_floats(m * n);
    const Matrix left = trial & 8 ? Matrix{a.data(), m, true} : Matrix{a.data(), k};
    const Matrix right = trial & 16 ? Matrix{b.data(), k, true} : Matrix{b.data(), n};
    const PackedMatrix packed(right, k, n);
    const bool relu = random_below(2) != 0;

    std::vector<float> c = residual;
    Gemm product{
        m,     n,        k, left,
        right, c.data(), n, {0.5, bias.data(), bias.data() + m, c.data(), {relu ? Unary::kRelu : Unary::kTanh}}};
    if (trial & 32) product.b = &packed;
    gemm(product);

    for (int64_t i = 0; i < m * n; ++i) {
      double sum = 0;
      for (int64_t j = 0; j < k; ++j) sum += element_of(left, i / n, j) * element_of(right, j, i % n);
      sum = sum / 2 + bias[i / n] + bias[m + i % n] + residual[i];
      ASSERT_NEAR(c[i], relu ? std::max(sum, 0.) : std::tanh(sum), 1e-6 + 1e-7 * k) << "trial " << trial;
    }
  }
}

}  // namespace
}  // namespace onnxscope::simd
