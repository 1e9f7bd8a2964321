#include <algorithm>
#include <cmath>
#include <numeric>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/byte_gemm.h"
#include "onnxscope/kernels/simd/byte_stencil.h"
#include "onnxscope/kernels/simd/nibble_gemm.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/parallel/parallel_for.h"
#include "simd_targets.h"

namespace onnxscope::simd {
namespace {

class ByteArithmetic : public OnEveryTarget {
 protected:
  // With `extreme`, they are those that overflow 16 bits when they are multiplied and added in pairs.
  std::vector<uint8_t> random_bytes(int64_t size, bool extreme = false) {
    constexpr uint8_t kExtremes[] = {0, 127, 128, 255};
    std::vector<uint8_t> bytes(size);
    for (uint8_t& byte : bytes) byte = extreme ? kExtremes[random_below(4)] : random_below(256);
    return bytes;
  }

  std::vector<int32_t> random_integers(int64_t size, int64_t bound) {
    std::vector<int32_t> values(size + kWidestVector);
    for (int32_t& value : values) value = static_cast<int32_t>(random_below(bound));
    return values;
  }
};

ON_EVERY_TARGET(ByteArithmetic);

int level_of(ByteMatrix matrix, int64_t row, int64_t column) {
  const int byte = matrix.data[matrix.transposed ? column * matrix.stride + row : row * matrix.stride + column];
  return matrix.is_signed && byte >= 128 ? byte - 256 : byte;
}

TEST_P(ByteArithmetic, ProductsAreExactInEveryLayoutWithAndWithoutTheInstruction) {
  for (int trial = 0; trial < 128; ++trial) {
    const ThreadLimit limit(1 + trial % 3);
    const int64_t m = 1 + random_below(trial % 5 == 0 ? 130 : 9), n = 1 + random_below(140), k = random_below(70);
    const std::vector<uint8_t> a = random_bytes(m * k, trial & 16), b = random_bytes(k * n, trial & 16);
    const std::vector<int32_t> row_zeros = random_integers(m, 128), column_zeros = random_integers(n, 128);
    const std::vector<int32_t> bias = random_integers(n, 100000);
    const ByteMatrix left{a.data(), trial & 1 ? m : k, (trial & 1) != 0, (trial & 2) != 0};
    const ByteMatrix right{b.data(), trial & 4 ? k : n, (trial & 4) != 0, (trial & 8) != 0};
    const PackedBytes packed(right, 1, k, n, (trial & 32) != 0 && has_byte_dot());
    const bool has_zeros = (trial & 64) != 0;
    std::vector<int32_t> c(m * n);
    byte_gemm({.a = unsigned_rows(left, m, k),
               .b = &packed,
               .sink = {ToIntegers{c.data()}, n},
               .a_zero = 3 + (left.is_signed ? 128 : 0),
               .row_zeros = has_zeros ? row_zeros.data() : nullptr,
               .column_zeros = has_zeros ? column_zeros.data() : nullptr,
               .bias = bias.data()});

    for (int64_t i = 0; i < m * n; ++i) {
      const int32_t a_zero = 3 + (has_zeros ? row_zeros[i / n] : 0), b_zero = has_zeros ? column_zeros[i % n] : 0;
      int32_t sum = bias[i % n];
      for (int64_t j = 0; j < k; ++j) sum += (level_of(left, i / n, j) - a_zero) * (level_of(right, j, i % n) - b_zero);
      ASSERT_EQ(c[i], sum) << "trial " << trial;
    }
  }
}

TEST_P(ByteArithmetic, SumsRoundToEvenAndSaturate) {
  for (const int64_t columns : {1, 7, 16, 37, 64}) {
    std::vector<int32_t> sums(64);
    std::iota(sums.begin(), sums.end(), -20);
    const std::vector<float> scales(80, 0.5), shifts(80, 1);
    const std::vector<uint8_t> addends = random_bytes(columns);
    std::vector<uint8_t> plain(columns), added(columns);
    const Rounding rounding{-3, 12, 100};
    const Window window{0, 1, 0, columns};
    finish_sums(sums.data(), 64, window, {ToBytes{plain.data(), rounding}, columns, scales.data(), shifts.data()});
    const ToBytes::Addend addend{addends.data(), true, -5, 8, 1.5, {-118, 137, -10}};
    finish_sums(sums.data(), 64, window,
                {ToBytes{added.data(), rounding, addend}, columns, scales.data(), shifts.data()});
    for (int64_t i = 0; i < columns; ++i) {
      const double own = std::clamp(std::nearbyint(sums[i] * 0.5 + 1), -3., 12.);
      ASSERT_EQ(plain[i], own + 100);
      const double sum = std::nearbyint(own * 8 + (static_cast<int8_t>(addends[i]) + 5) * 1.5);
      ASSERT_EQ(static_cast<int8_t>(added[i]), std::clamp(sum - 10, -128., 127.));
    }
  }
}

TEST_P(ByteArithmetic, StencilsFoldEachChannelOfAPaddedImage) {
  using Fold = ByteStencil::Fold;
  const SlidingAxis axes[] = {{.input = 5, .output = 3, .taps = 3, .stride = 2, .pad = 1},
                              {.input = 6, .output = 5, .taps = 2, .dilation = 2, .pad = 1}};
  const PixelLayout layout(axes);
  for (const int64_t channels : {1, 19, 64, 300}) {
    const std::vector<uint8_t> x = random_bytes(2 * 30 * channels);
    std::vector<int32_t> weights = random_integers(6 * channels, 511), y(2 * 15 * channels);
    for (int32_t& weight : weights) weight -= 255;
    const std::vector<int32_t> offsets = random_integers(channels, 1000);
    for (const Fold fold : {Fold::kWeightedSum, Fold::kSum, Fold::kMaximum}) {
      slide(layout, {fold,
                     layout.padded(x.data(), false, 2, channels, 9),
                     2,
                     channels,
                     weights.data(),
                     offsets.data(),
                     {ToIntegers{y.data()}, channels}});
      for (int64_t i = 0; i < std::ssize(y); ++i) {
        const int64_t channel = i % channels, pixel = i / channels;
        int32_t folded = 0;
        for (int64_t tap = 0; tap < 6; ++tap) {
          const int64_t row = pixel % 15 / 5 * 2 + tap / 2 - 1, column = pixel % 5 + tap % 2 * 2 - 1;
          const bool inside = row >= 0 && row < 5 && column >= 0 && column < 6;
          const int32_t level = inside ? x[(pixel / 15 * 30 + row * 6 + column) * channels + channel] : 9;
          const int32_t weight = fold == Fold::kWeightedSum ? weights[tap * channels + channel] : 1;
          folded = fold == Fold::kMaximum ? std::max(folded, level) : folded + level * weight;
        }
        ASSERT_EQ(y[i], folded + offsets[channel]) << channels << " channels, fold " << static_cast<int>(fold);
      }
    }
  }
}

// Each block of `a` is whole multiples of a step of its own, and reaches 127 of them, so rounding loses nothing.
TEST_P(ByteArithmetic, NibbleProductsLoseOnlyWhatRoundingTheRowsLoses) {
  for (int trial = 0; trial < 32; ++trial) {
    const ThreadLimit limit(1 + trial % 3);
    const int64_t m = 1 + random_below(trial & 8 ? 20 : 2), k = 1 + random_below(200);
    const int64_t n = 1 + random_below(trial % 5 == 0 ? 3000 : 150);  // the wide ones are shared among threads
    const int64_t size = 16 << (trial / 2 % 4), blocks = ceil_div(k, size), zero_bytes = ceil_div(blocks, 2);
    const std::vector<uint8_t> codes = random_bytes(n * blocks * size / 2), zeros = random_bytes(n * zero_bytes);
    const std::vector<float> scales = random_floats(n * blocks), bias = random_floats(n);
    std::vector<float> a(m * k), c(m * n);
    for (int64_t i = 0; i < m * k; ++i) {
      const int64_t level = i % k % size == 0 ? -127 : random_below(255) - 127;
      a[i] = std::ldexp(static_cast<float>(level), -7 - static_cast<int>((i / k + i % k / size) % 3));
    }
    const bool has_zeros = (trial & 1) != 0;
    const NibbleGemm weights({k, n, size, codes.data(), scales.data(), has_zeros ? zeros.data() : nullptr},
                             (trial & 16) != 0 && has_byte_dot());
    weights.multiply(a.data(), m, bias.data(), c.data());

    const auto nibble = [](const uint8_t* bytes, int64_t index) { return bytes[index / 2] >> (index % 2 * 4) & 15; };
    for (int64_t i = 0; i < m * n; ++i) {
      const int64_t column = i % n;
      double sum = bias[column];
      for (int64_t j = 0; j < k; ++j) {
        const int zero = has_zeros ? nibble(&zeros[column * zero_bytes], j / size) : 8;
        sum += double{a[i / n * k + j]} * (nibble(codes.data(), column * blocks * size + j) - zero) *
               scales[column * blocks + j / size];
      }
      ASSERT_NEAR(c[i], sum, 1e-4) << "trial " << trial;
    }
  }
}

}  // namespace
}  // namespace onnxscope::simd
