#include "onnxscope/kernels/simd/peak.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "onnxscope/graph/tensor.h"
#include "onnxscope/kernels/simd/peak_table.h"

namespace onnxscope::simd {
namespace {

int64_t elements_in(int64_t bytes, DataType type) { return bytes * 8 / bit_width(type); }

int64_t multiply_adds_in_a_round(const PeakRow& row, const Tensor& ones) {
  Tensor sums(row.sum_type, {elements_in(kPeakSumBytes, row.sum_type)});
  std::fill_n(sums.mutable_data(), kPeakSumBytes, std::byte{0});
  row.run(1, ones.data(), sums.mutable_data());
  const std::vector<double> values = sums.to_doubles();
  return std::llround(std::accumulate(values.begin(), values.end(), 0.0));
}

PeakLoop peak_loop_of(const PeakRow& row) {
  using enum InstructionSet;
  PeakLoop loop{row.type, row.instruction};
  const bool uses_tiles = row.needs == kAmxInt8 || row.needs == kAmxBf16 || row.needs == kAmxFp16;
  if (row.run == nullptr) {
    loop.why_not = "onnxscope does not measure it";
  } else if (uses_tiles && !request_tile_registers()) {
    loop.why_not = "the system refused its registers";
  } else {
    const int64_t factors = elements_in(kPeakFactorBytes, row.type);
    const Tensor ones = Tensor::from_doubles(std::vector(factors, 1.0), {factors}, row.type);
    loop.run = [run = row.run, ones, in_a_round = multiply_adds_in_a_round(row, ones)](int64_t rounds) {
      alignas(64) std::array<std::byte, kPeakSumBytes> sums;
      if (rounds > 0) run(rounds, ones.data(), sums.data());
      return rounds * in_a_round;
    };
  }
  return loop;
}

}  // namespace

#if !defined(__x86_64__) && !defined(__aarch64__)
std::span<const PeakRow> peak_rows() { return {}; }
#endif

std::vector<PeakLoop> peak_loops() {
  std::vector<PeakLoop> loops;
  for (const PeakRow& row : peak_rows()) {
    if (has_instructions(row.needs)) loops.push_back(peak_loop_of(row));
  }
  if (loops.empty()) loops.push_back({DataType::kFloat32, "its own multiply-add", {}, "onnxscope does not measure it"});
  return loops;
}

}  // namespace onnxscope::simd
