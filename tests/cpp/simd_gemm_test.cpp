#include <algorithm>
#include <bit>
#include <cmath>

#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/kernels/simd/thin_gemm.h"
#include "onnxscope/parallel/parallel_for.h"
#include "simd_targets.h"

namespace onnxscope::simd {
namespace {

using MatrixProduct = OnEveryTarget;
ON_EVERY_TARGET(MatrixProduct);

float element_of(Matrix matrix, int64_t row, int64_t column) {
  return matrix.data[matrix.transposed ? column * matrix.stride + row : row * matrix.stride + column];
}

TEST_P(MatrixProduct, MatchesTheDefinitionForAnyShapeLayoutAndEpilogue) {
  const int64_t sizes[][3] = {{1, 1, 1},    {1, 300, 45},  {70, 1, 33},   {5, 7, 0},
                              {13, 49, 20}, {7, 130, 500}, {100, 9, 390}, {1, 4200, 3}};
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

TEST_P(MatrixProduct, HalfPrecisionWeightsGiveWhatTheirWidenedCopiesGive) {
  const int64_t sizes[][3] = {{1, 300, 45}, {7, 130, 500}, {70, 1, 33}, {1, 3, 4200}};
  for (int trial = 0; trial < 16; ++trial) {
    const auto [m, n, k] = sizes[trial % 4];
    const bool transposed = (trial & 4) != 0, is_bfloat16 = (trial & 8) != 0;
    const std::vector<float> a = random_floats(m * k);
    std::vector<float> b = random_floats(k * n), c(m * n), expected(m * n);
    std::vector<uint16_t> halves(k * n);
    float_to_float16(b.data(), halves.data(), k * n);
    for (int64_t i = 0; is_bfloat16 && i < k * n; ++i) halves[i] = std::bit_cast<uint32_t>(b[i]) >> 16;
    (is_bfloat16 ? bfloat16_to_float : float16_to_float)(halves.data(), b.data(), k * n);
    const int64_t stride = transposed ? k : n;
    gemm({m, n, k, {a.data(), k}, HalfMatrix{halves.data(), stride, transposed, is_bfloat16}, c.data(), n});
    gemm({m, n, k, {a.data(), k}, Matrix{b.data(), stride, transposed}, expected.data(), n});
    ASSERT_THAT(c, testing::Pointwise(testing::FloatNear(1e-5), expected)) << "trial " << trial;
  }
}

TEST_P(MatrixProduct, ThinOnesOfUnequalLengthsMatchTheDefinition) {
  for (int trial = 0; trial < 24; ++trial) {
    const ThreadLimit limit(1 + trial % 3);
    const bool by_keys = trial % 2 == 0;
    const int64_t m = 1 + random_below(9), size = 1 + random_below(140), stride = size + random_below(3);
    const std::vector<float> a = random_floats(m * 700), b = random_floats(700 * stride);
    std::vector<std::vector<float>> results(3, std::vector<float>(m * 700, NAN));
    std::vector<ThinGemm> products;
    for (const int64_t length : {random_below(700), int64_t{0}, random_below(9)}) {
      products.push_back({m,
                          by_keys ? length : size,
                          by_keys ? size : length,
                          a.data(),
                          700,
                          {b.data(), stride, by_keys},
                          results[products.size()].data(),
                          700,
                          0.5});
    }
    thin_gemm_batch(3, [&](int64_t index) { return products[index]; });
    for (const ThinGemm& product : products) {
      for (int64_t i = 0; i < m * product.n; ++i) {
        const int64_t row = i / product.n, column = i % product.n;
        double sum = 0;
        for (int64_t j = 0; j < product.k; ++j) sum += a[row * 700 + j] * element_of(product.b, j, column);
        ASSERT_NEAR(product.c[row * 700 + column], sum / 2, 1e-6 + 1e-7 * product.k) << "trial " << trial;
      }
    }
  }
}

TEST_P(MatrixProduct, PackedWeightsUnpackLowestBitsFirst) {
  std::vector<uint8_t> bytes(64);
  std::generate(bytes.begin(), bytes.end(), [&] { return random_below(256); });
  const float scales[] = {2, -0.5}, zero_points[] = {1, 3};
  for (const int bits : {2, 4, 8}) {
    float y[64];
    dequantize_packed(bytes.data(), bits, scales, zero_points, 32, y, 2);
    for (int i = 0; i < 64; ++i) {
      const int level = (bytes[i * bits / 8] >> (i * bits % 8)) % (1 << bits);
      ASSERT_EQ(y[i], (level - zero_points[i / 32]) * scales[i / 32]);
    }
  }
}

}  // namespace
}  // namespace onnxscope::simd
