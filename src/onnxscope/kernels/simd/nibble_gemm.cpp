#include "onnxscope/kernels/simd/nibble_gemm.h"

#include <bit>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/gemm_block.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/targets.h"
#include "onnxscope/parallel/parallel_for.h"

#ifndef ONNXSCOPE_NIBBLE_GEMM_TYPES
#define ONNXSCOPE_NIBBLE_GEMM_TYPES
namespace onnxscope::simd {

inline constexpr int kNibbleStrips = 4;  // vectors of columns in a panel

// Rows in whole blocks of signed bytes.
struct RoundedRows {
  struct Block {
    float scale;
    int32_t negated_sum;
  };

  uint8_t* levels;
  Block* blocks;
};

}  // namespace onnxscope::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/nibble_gemm.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

using Panels = NibbleGemm::Panels;

constexpr int64_t kNibbleWidth = kNibbleStrips * kLanes;
constexpr int kTallRows = 4, kTallStrips = kRegisters >= 32 ? 2 : 1;

int64_t lanes_in_block(const Panels& panels) { return (panels.block_size / 8 + 1) * kNibbleWidth; }

int32_t* panel_of(const Panels& panels, int64_t column) {
  return panels.lanes.as<int32_t>() + column / kNibbleWidth * panels.blocks * lanes_in_block(panels);
}

// From the order 0 1 2 3 4 5 6 7 to 0 4 1 5 2 6 3 7.
HWY_INLINE Ints shuffle_nibbles(Ints codes) {
  const Ints bytes = (codes ^ hn::ShiftRight<8>(codes)) & splat_int(0xff00);
  codes ^= bytes ^ hn::ShiftLeft<8>(bytes);
  const Ints nibbles = (codes ^ hn::ShiftRight<4>(codes)) & splat_int(0x00f000f0);
  return codes ^ nibbles ^ hn::ShiftLeft<4>(nibbles);
}

// The results go to rows of kNibbleWidth.
template <bool kByInstruction, int kRows, int kStrips>
HWY_NOINLINE void multiply_nibbles(const Panels& panels, int64_t column, RoundedRows a, float* results) {
#define ONNXSCOPE_EACH_SUM \
  ONNXSCOPE_UNROLL for (int s = 0; s < kStrips; ++s) ONNXSCOPE_UNROLL for (int r = 0; r < kRows; ++r)
  constexpr int64_t kLanesAhead = 2048;
  const int64_t blocks = panels.blocks, size = panels.block_size, row_bytes = blocks * size;
  const int32_t* b = panel_of(panels, column) + column % kNibbleWidth;
  const uint8_t* zeros =
      panels.zero_points.empty()
          ? nullptr
          : panels.zero_points.data() + column / kNibbleWidth * blocks * kNibbleWidth + column % kNibbleWidth;
  const auto fetch_ahead = [&]() ONNXSCOPE_LAMBDA {
    ONNXSCOPE_UNROLL for (int64_t i = 0; i < kStrips * kLanes; i += 16) __builtin_prefetch(b + kLanesAhead + i, 0, 2);
  };
  Floats totals[kRows][kStrips];
  ONNXSCOPE_EACH_SUM totals[r][s] = splat(0);
  for (int64_t block = 0; block < blocks; ++block, b += kNibbleWidth) {
    Ints sums[kRows][kStrips];
    const RoundedRows::Block* rounded = a.blocks + block;
    if (zeros) {
      ONNXSCOPE_EACH_SUM sums[r][s] =
          hn::Mul(load_bytes(zeros + block * kNibbleWidth + s * kLanes), splat_int(rounded[r * blocks].negated_sum));
    } else {
      ONNXSCOPE_EACH_SUM sums[r][s] = hn::ShiftLeft<3>(splat_int(rounded[r * blocks].negated_sum));
    }
    for (const uint8_t *levels = a.levels + block * size, *end = levels + size; levels < end;
         levels += 8, b += kNibbleWidth) {
      if (kRows == 1) fetch_ahead();
      ONNXSCOPE_EACH_SUM {
        const Ints codes = load_ints(b + s * kLanes), halves = splat_int(0x0f0f0f0f);
        sums[r][s] = add_quad_products<kByInstruction>(codes & halves, splat_quad(levels + r * row_bytes), sums[r][s]);
        sums[r][s] = add_quad_products<kByInstruction>(hn::ShiftRight<4>(codes) & halves,
                                                       splat_quad(levels + r * row_bytes + 4), sums[r][s]);
      }
    }
    if (kRows == 1) fetch_ahead();
    ONNXSCOPE_EACH_SUM {
      const Floats scales = hn::BitCast(kFloats, load_ints(b + s * kLanes)) * splat(rounded[r * blocks].scale);
      totals[r][s] = hn::MulAdd(hn::ConvertTo(kFloats, sums[r][s]), scales, totals[r][s]);
    }
  }
  ONNXSCOPE_EACH_SUM store(totals[r][s], results + r * kNibbleWidth + s * kLanes);
#undef ONNXSCOPE_EACH_SUM
}

template <bool kByInstruction>
void multiply_rows(const Panels& panels, RoundedRows a, Window window, const float* bias, float* c) {
  for (int64_t column = window.column; column < window.column + window.columns; column += kNibbleWidth) {
    for (int64_t row = window.row, end = row + window.rows; row < end;) {
      const RoundedRows rest{a.levels + row * panels.blocks * panels.block_size, a.blocks + row * panels.blocks};
      const int rows = end - row >= kTallRows ? kTallRows : 1;
      alignas(64) float results[kTallRows * kNibbleWidth];
      if (rows == 1) multiply_nibbles<kByInstruction, 1, kNibbleStrips>(panels, column, rest, results);
      for (int64_t i = 0; rows > 1 && i < kNibbleWidth; i += kTallStrips * kLanes)
        multiply_nibbles<kByInstruction, kTallRows, kTallStrips>(panels, column + i, rest, results + i);
      for (int r = 0; r < rows; ++r, ++row) {
        for_vectors(std::min(kNibbleWidth, panels.columns - column), [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
          const Floats sums = load(results + r * kNibbleWidth + i);
          store(bias ? sums + load(bias + column + i, count) : sums, c + row * panels.columns + column + i, count);
        });
      }
    }
  }
}

}  // namespace

void pack_nibble_panel(const NibbleMatrix& matrix, Panels& panels, int64_t column) {
  const int64_t columns = std::min(kNibbleWidth, matrix.columns - column);
  const int64_t blocks = panels.blocks, words = matrix.block_size / 8;
  thread_local Scratch scratch;
  auto *codes = scratch.get<int32_t>(blocks * lanes_in_block(panels)), *scales = codes + blocks * words * kNibbleWidth;
  if (columns < kNibbleWidth) std::fill_n(codes, blocks * lanes_in_block(panels), 0);
  simd::transpose32(matrix.codes + column * blocks * words * 4, blocks * words, columns, blocks * words, codes,
                    kNibbleWidth);
  simd::transpose32(matrix.scales + column * blocks, blocks, columns, blocks, scales, kNibbleWidth);
  int32_t* to = panel_of(panels, column);
  for (int64_t block = 0; block < blocks; ++block, scales += kNibbleWidth) {
    for (const int32_t* end = codes + words * kNibbleWidth; codes < end; codes += kLanes, to += kLanes)
      store_ints(shuffle_nibbles(load_ints(codes)), to);
    to = std::copy_n(scales, kNibbleWidth, to);
    for (int64_t i = 0; matrix.zero_points && i < columns; ++i) {
      const uint8_t pair = matrix.zero_points[(column + i) * ceil_div(blocks, 2) + block / 2];
      panels.zero_points[column * blocks + block * kNibbleWidth + i] = pair >> (block % 2 * 4) & 15;
    }
  }
}

// The largest size is found among the bits, where a NaN is larger still. Its scale then spoils the row's results.
void round_row(const float* x, int64_t size, int64_t block_size, RoundedRows rounded) {
  for (int64_t first = 0; first < size; first += block_size, rounded.levels += block_size) {
    const int64_t length = std::min(block_size, size - first);
    Ints sizes = splat_int(0), sums = splat_int(0);
    for_vectors(length, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
      sizes = hn::Max(sizes, hn::BitCast(kInts, hn::Abs(load(x + first + i, count))));
    });
    const float scale = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(kInts, sizes))) / 127;
    const Floats factor = splat(scale >= std::numeric_limits<float>::min() ? 1 / scale : 0);
    if (length < block_size) std::fill_n(rounded.levels, block_size, 0);
    for_vectors(length, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
      const Ints levels = hn::BitCast(kInts, hn::MulAdd(load(x + first + i, count), factor, splat(kRounder)));
      store_bytes(levels, rounded.levels + i, kLanes);
      sums -= hn::ShiftRight<24>(hn::ShiftLeft<24>(levels));
    });
    *rounded.blocks++ = {scale, hn::GetLane(hn::SumOfLanes(kInts, sums))};
  }
}

void multiply_nibble_block(const Panels& panels, RoundedRows a, Window window, const float* bias, float* c) {
  (panels.by_instruction ? multiply_rows<true> : multiply_rows<false>)(panels, a, window, bias, c);
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(pack_nibble_panel);
HWY_EXPORT(round_row);
HWY_EXPORT(multiply_nibble_block);

NibbleGemm::NibbleGemm(const NibbleMatrix& matrix, bool by_dot_instruction)
    : panels_{matrix.rows, matrix.columns, matrix.block_size, ceil_div(matrix.rows, matrix.block_size),
              by_dot_instruction} {
  constexpr int64_t kWeightsPerThread = 256 * 1024;
  const int64_t width = kNibbleStrips * lanes(),
                column_blocks = checked_mul(round_up(matrix.columns, width), panels_.blocks);
  panels_.lanes = Buffer(checked_mul(column_blocks, matrix.block_size / 2 + sizeof(float)));
  if (matrix.zero_points) panels_.zero_points.resize(column_blocks);
  parallel_for("pack nibbles", matrix.columns, round_up(ceil_div(kWeightsPerThread, matrix.rows + 1), width),
               [&](int64_t begin, int64_t end) {
                 for (int64_t column = begin; column < end; column += width)
                   HWY_DYNAMIC_DISPATCH(pack_nibble_panel)(matrix, panels_, column);
               });
}

void NibbleGemm::multiply(const float* a, int64_t m, const float* bias, float* c) const {
  constexpr int64_t kRowsAtOnce = 128, kMacsPerThread = 512 * 1024, kRowsThatReadingCosts = 7;
  const int64_t k = panels_.rows, blocks = panels_.blocks, size = panels_.block_size;
  thread_local Scratch levels, terms;
  for (int64_t first = 0; first < m; first += kRowsAtOnce) {
    const int64_t rows = std::min(kRowsAtOnce, m - first);
    const RoundedRows rounded{levels.get<uint8_t>(rows * blocks * size), terms.get<RoundedRows::Block>(rows * blocks)};
    parallel_for("round rows", rows, ceil_div(kMacsPerThread / 64, k + 1), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) HWY_DYNAMIC_DISPATCH(round_row)
      (a + (first + row) * k, k, size, {rounded.levels + row * blocks * size, rounded.blocks + row * blocks});
    });
    const int64_t grain =
        round_up(ceil_div(kMacsPerThread, (rows + kRowsThatReadingCosts) * (k + 1)), kNibbleStrips * lanes());
    parallel_for("nibble gemm", panels_.columns, grain, [&](int64_t begin, int64_t end) {
      HWY_DYNAMIC_DISPATCH(multiply_nibble_block)
      (panels_, rounded, {0, rows, begin, end - begin}, bias, c + first * panels_.columns);
    });
  }
}

}  // namespace onnxscope::simd
#endif
