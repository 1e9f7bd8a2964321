#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "onnxscope/base/bytes.h"
#include "onnxscope/kernels/simd/bandwidth.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/rows.h"
#include "simd_targets.h"

namespace onnxscope::simd {
namespace {

using VectorMath = OnEveryTarget;
ON_EVERY_TARGET(VectorMath);

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

bool is_close(float actual, double exact, double absolute = 0) {
  const auto rounded = static_cast<float>(exact);
  if (std::isnan(exact)) return std::isnan(actual);
  return actual == rounded || std::abs(actual - exact) <= 6e-7 * std::abs(exact) + absolute + 1.2e-38;
}

TEST_P(VectorMath, UnaryFunctionsMatchTheStandardLibrary) {
  const struct {
    Activation function;
    double (*exact)(double);
    double absolute = 0;
  } cases[] = {
      {{Unary::kRelu}, [](double x) { return x < 0 ? 0 : x; }},
      {{Unary::kClip, -1, 2}, [](double x) { return std::clamp(x, -1., 2.); }},
      {{Unary::kLeakyRelu, 0.25}, [](double x) { return x < 0 ? x / 4 : x; }},
      {{Unary::kSigmoid}, logistic},
      {{Unary::kSilu}, [](double x) { return x * logistic(x); }, 1e-35},
      {{Unary::kQuickGelu, 2}, [](double x) { return x * logistic(2 * x); }, 1e-35},
      {{Unary::kHardSigmoid, 0.25, 0.5}, [](double x) { return std::clamp(x / 4 + 0.5, 0., 1.); }},
      {{Unary::kHardSwish}, [](double x) { return x * std::clamp(x / 6 + 0.5, 0., 1.); }, 2e-7},
      {{Unary::kTanh}, std::tanh},
      {{Unary::kGelu}, [](double x) { return x / 2 * std::erfc(-x / std::sqrt(2)); }, 2e-7},
      {{Unary::kGeluTanh},
       [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); },
       1e-7},
      {{Unary::kExp}, std::exp},
      {{Unary::kLog}, std::log},
      {{Unary::kErf}, std::erf},
      {{Unary::kSqrt}, std::sqrt},
      {{Unary::kReciprocal}, [](double x) { return 1 / x; }},
      {{Unary::kFloor}, std::floor},
      {{Unary::kCeil}, std::ceil},
      {{Unary::kRound}, std::nearbyint},
  };
  std::vector<float> x = {0,     0.5, 0.49999997F, 1,     2.5,    -2.5,     1e-40F,    1e-20F,
                          88.7F, 89,  -100,        1e30F, -1e30F, INFINITY, -INFINITY, NAN};
  for (const float bound : {0.01F, 1.F, 6.F, 100.F}) {
    for (const float value : random_floats(501, bound)) x.push_back(value);
  }
  std::vector<float> y(x.size());
  for (const auto& [function, exact, absolute] : cases) {
    unary(function, x.data(), y.data(), x.size());
    for (size_t i = 0; i < x.size(); ++i) {
      ASSERT_TRUE(is_close(y[i], exact(x[i]), absolute))
          << static_cast<int>(function.kind) << " of " << x[i] << " is " << y[i];
    }
  }
}

TEST_P(VectorMath, BinaryOperatorsTakeScalarsOnEitherSideAndStopAtTheEnd) {
  const std::vector<float> a = random_floats(19), b = random_floats(19);
  std::vector<float> y(20, 7);
  binary(Binary::kDiv, a.data(), b.data(), y.data(), 19);
  for (int i = 0; i < 19; ++i) EXPECT_EQ(y[i], a[i] / b[i]);
  binary_left_scalar(Binary::kSub, 3, b.data(), y.data(), 19);
  for (int i = 0; i < 19; ++i) EXPECT_EQ(y[i], 3 - b[i]);
  binary_right_scalar(Binary::kMax, a.data(), NAN, y.data(), 19);
  for (int i = 0; i < 19; ++i) EXPECT_TRUE(std::isnan(y[i]));
  EXPECT_EQ(y[19], 7);
}

TEST_P(VectorMath, RowsOfEveryLength) {
  for (const int64_t size : {1, 7, 8, 33, 100, 4099}) {
    const std::vector<float> x = random_floats(size, 5), scale = random_floats(size), bias = random_floats(size);
    const double mean = std::accumulate(x.begin(), x.end(), 0.) / size;
    double variance = 0, total = 0;
    for (const float value : x) variance += (value - mean) * (value - mean) / size, total += std::exp(value);
    EXPECT_EQ(extremes(x.data(), size).min, *std::min_element(x.begin(), x.end()));
    EXPECT_EQ(extremes(x.data(), size).max, *std::max_element(x.begin(), x.end()));

    std::vector<float> soft(size), log_soft(size), normal(size);
    softmax(x.data(), soft.data(), size);
    log_softmax(x.data(), log_soft.data(), size);
    layer_norm(x.data(), scale.data(), bias.data(), 0.01F, normal.data(), size);
    for (int64_t i = 0; i < size; ++i) {
      ASSERT_NEAR(soft[i] * total / std::exp(x[i]), 1, 2e-6);
      ASSERT_NEAR(log_soft[i], x[i] - std::log(total), 4e-6);
      ASSERT_NEAR(normal[i], (x[i] - mean) / std::sqrt(variance + 0.01) * scale[i] + bias[i], 2e-6);
    }
  }
}

TEST_P(VectorMath, EveryFloat16SurvivesTheRoundTripAndTiesGoToEven) {
  constexpr int kInfinity = 0x7c00;
  std::vector<uint16_t> halves(1 << 16), back(halves.size());
  std::iota(halves.begin(), halves.end(), 0);
  std::vector<float> wide(halves.size()), ties(kInfinity - 1);
  float16_to_float(halves.data(), wide.data(), halves.size());
  EXPECT_THAT((std::vector{wide[1], wide[0x3c00], wide[0xfbff], wide[kInfinity]}),
              testing::ElementsAre(0x1p-24F, 1, -65504, INFINITY));
  float_to_float16(wide.data(), back.data(), halves.size());
  for (const int half : halves) ASSERT_EQ(back[half], (half & 0x7fff) > kInfinity ? (half & 0x8000) | 0x7e00 : half);
  for (size_t i = 0; i < ties.size(); ++i) ties[i] = (wide[i] + wide[i + 1]) / 2;
  float_to_float16(ties.data(), back.data(), ties.size());
  for (size_t i = 0; i < ties.size(); ++i) ASSERT_EQ(back[i], i + i % 2);
}

TEST_P(VectorMath, QuantizingRoundsToEvenAndSaturates) {
  const std::vector<float> x = {0, 1, 3, 5, -1, -3, 1000, -1000, INFINITY};
  std::vector<int8_t> levels(x.size());
  quantize(x.data(), 2, 1, levels.data(), x.size());
  EXPECT_THAT(levels, testing::ElementsAre(1, 1, 3, 3, 1, -1, 127, -128, 127));
  std::vector<float> y(x.size());
  dequantize(levels.data(), 2, 1, y.data(), x.size());
  EXPECT_THAT(y, testing::ElementsAre(0, 0, 4, 4, 0, -4, 252, -258, 252));
}

TEST_P(VectorMath, TransposesAnyShape) {
  for (int trial = 0; trial < 30; ++trial) {
    const int64_t rows = 1 + random_below(80), columns = 1 + random_below(80);
    const std::vector<float> x = random_floats(rows * columns);
    std::vector<float> y(x.size());
    transpose32(x.data(), columns, rows, columns, y.data(), rows);
    for (size_t i = 0; i < x.size(); ++i) ASSERT_EQ(y[i % columns * rows + i / columns], x[i]);
  }
}

TEST_P(VectorMath, BandwidthLoopsMoveEveryByte) {
  EXPECT_EQ(target_name(), hwy::TargetName(GetParam()));
  constexpr int64_t kSize = 3 * kBandwidthBlock;
  const Buffer from(kSize);
  for (int64_t i = 0; i < kSize; ++i) from.data()[i] = static_cast<std::byte>(i % 61);
  read_bytes(from.data(), kSize);
  read_bytes_ahead(from.data(), kSize);
  for (const auto copy : {copy_bytes, stream_bytes}) {
    const Buffer to(kSize);
    copy(from.data(), kSize, to.data());
    EXPECT_EQ(to.bytes().text(), from.bytes().text());
  }
}

}  // namespace
}  // namespace onnxscope::simd
