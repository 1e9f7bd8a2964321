#include "onnxscope/kernels/simd/peak.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "onnxscope/graph/tensor.h"
#include "onnxscope/kernels/simd/peak_table.h"

namespace onnxscope::simd {
namespace {

// The number of sums, times the multiply-adds of one instruction as its maker's manual gives them.
TEST(PeakLoops, CountTheMultiplyAddsOfTheirInstructions) {
  const std::map<std::string_view, int64_t> in_a_round = {{"SSE mulps", 13 * 4},
                                                          {"AVX vmulps", 13 * 8},
                                                          {"AVX2 vfmadd231ps", 13 * 8},
                                                          {"AVX-512 vfmadd231ps", 13 * 16},
                                                          {"SSE2 mulpd", 13 * 2},
                                                          {"AVX vmulpd", 13 * 4},
                                                          {"AVX2 vfmadd231pd", 13 * 4},
                                                          {"AVX-512 vfmadd231pd", 13 * 8},
                                                          {"SSSE3 pmaddubsw", 13 * 16},
                                                          {"AVX2 vpmaddubsw", 13 * 32},
                                                          {"AVX-512BW vpmaddubsw", 13 * 64},
                                                          {"AVX-VNNI vpdpbusd", 13 * 32},
                                                          {"AVX-512 VNNI vpdpbusd", 13 * 64},
                                                          {"AVX-512 vdpbf16ps", 13 * 32},
                                                          {"AVX-512 vfmadd231ph", 13 * 32},
                                                          {"AMX tdpbusd", 6 * 16 * 16 * 64},
                                                          {"AMX tdpbf16ps", 6 * 16 * 16 * 32},
                                                          {"AMX tdpfp16ps", 6 * 16 * 16 * 32},
                                                          {"NEON smlal", 24 * 8},
                                                          {"NEON sdot", 24 * 16},
                                                          {"NEON smmla", 24 * 32},
                                                          {"NEON bfdot", 24 * 8},
                                                          {"NEON bfmmla", 24 * 16}};
  const std::vector<PeakLoop> loops = peak_loops();
  ASSERT_FALSE(loops.empty());
  for (const PeakLoop& loop : loops) {
    SCOPED_TRACE(loop.instruction);
    ASSERT_EQ(loop.why_not.empty(), loop.run != nullptr);
    if (!loop.run) continue;
    const int64_t in_128_bits = 24 * 128 / bit_width(loop.type);
    if (loop.instruction.starts_with("SVE")) {  // whose vectors are some multiple of that
      EXPECT_TRUE(loop.run(1) > 0 && loop.run(1) % in_128_bits == 0);
    } else {
      EXPECT_EQ(loop.run(10), 10 * (loop.instruction == "NEON fmla" ? in_128_bits : in_a_round.at(loop.instruction)));
    }
  }
}

TEST(PeakLoops, DoEveryRound) {
  for (const PeakLoop& loop : peak_loops()) {
    if (!loop.run) continue;
    const PeakRow& row = *std::ranges::find_if(peak_rows(), [&](const PeakRow& each) {
      return each.type == loop.type && each.instruction == loop.instruction;
    });
    const Tensor ones = Tensor::from_doubles(std::vector(kPeakFactorBytes, 1.0), {kPeakFactorBytes}, row.type);
    Tensor sums = Tensor::from_doubles(std::vector(kPeakSumBytes, 0.0), {kPeakSumBytes}, row.sum_type);
    row.run(7, ones.data(), sums.mutable_data());
    const std::vector<double> values = sums.to_doubles();
    EXPECT_EQ(std::accumulate(values.begin(), values.end(), 0.0), loop.run(7)) << loop.instruction;
  }
}

}  // namespace
}  // namespace onnxscope::simd
