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

inline constexpr int kNibbleStreams = 4;  // panels that are read together; empty ones make up a multiple of this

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

constexpr int kTallRows = 4, kTallPanels = kRegisters >= 32 ? 2 : 1;

int64_t lanes_in_panel(const Panels& panels) { return panels.blocks * (panels.block_size / 8 + 1) * kLanes; }

int32_t* panel_of(const Panels& panels, int64_t column) {
  return panels.lanes.as<int32_t>() + column / kLanes * lanes_in_panel(panels);
}

// From the order 0 1 2 3 4 5 6 7 to 0 4 1 5 2 6 3 7.
HWY_INLINE Ints shuffle_nibbles(Ints codes) {
  const Ints bytes = (codes ^ hn::ShiftRight<8>(codes)) & splat_int(0xff00);
  codes ^= bytes ^ hn::ShiftLeft<8>(bytes);
  const Ints nibbles = (codes ^ hn::ShiftRight<4>(codes)) & splat_int(0x00f000f0);
  return codes ^ nibbles ^ hn::ShiftLeft<4>(nibbles);
}

// Some rows of c, in panels that start `gap` columns apart.
struct NibbleTile {
  int64_t column, gap;
  RoundedRows a;
  const float* bias;
  float* c;
};

template <bool kByInstruction, int kRows, int kPanels>
HWY_NOINLINE void multiply_nibbles(const Panels& panels, const NibbleTile& tile) {
#define ONNXSCOPE_EACH_SUM \
  ONNXSCOPE_UNROLL for (int p = 0; p < kPanels; ++p) ONNXSCOPE_UNROLL for (int r = 0; r < kRows; ++r)
  constexpr int64_t kLanesAhead = 256;
  const int64_t blocks = panels.blocks, size = panels.block_size, row_bytes = blocks * size;
  const int32_t* b = panel_of(panels, tile.column);
  const int64_t b_gap = tile.gap / kLanes * lanes_in_panel(panels);
  const uint8_t* zeros = panels.zero_points.empty() ? nullptr : panels.zero_points.data() + tile.column * blocks;
  const auto fetch_ahead = [&]() ONNXSCOPE_LAMBDA {
    ONNXSCOPE_UNROLL for (int p = 0; p < kPanels; ++p) __builtin_prefetch(b + p * b_gap + kLanesAhead);
  };
  Floats totals[kRows][kPanels];
  ONNXSCOPE_EACH_SUM totals[r][p] = splat(0);
  for (int64_t block = 0; block < blocks; ++block, b += kLanes) {
    Ints sums[kRows][kPanels];
    const RoundedRows::Block* rounded = tile.a.blocks + block;
    if (zeros) {
      ONNXSCOPE_EACH_SUM sums[r][p] = hn::Mul(load_bytes(zeros + p * tile.gap * blocks + block * kLanes),
                                              splat_int(rounded[r * blocks].negated_sum));
    } else {
      ONNXSCOPE_EACH_SUM sums[r][p] = hn::ShiftLeft<3>(splat_int(rounded[r * blocks].negated_sum));
    }
    for (const uint8_t *levels = tile.a.levels + block * size, *end = levels + size; levels < end;
         levels += 8, b += kLanes) {
      if (kRows == 1) fetch_ahead();
      ONNXSCOPE_EACH_SUM {
        const Ints codes = load_ints(b + p * b_gap), halves = splat_int(0x0f0f0f0f);
        sums[r][p] = add_quad_products<kByInstruction>(codes & halves, splat_quad(levels + r * row_bytes), sums[r][p]);
        sums[r][p] = add_quad_products<kByInstruction>(hn::ShiftRight<4>(codes) & halves,
                                                       splat_quad(levels + r * row_bytes + 4), sums[r][p]);
      }
    }
    if (kRows == 1) fetch_ahead();
    ONNXSCOPE_EACH_SUM {
      const Floats scales = hn::BitCast(kFloats, load_ints(b + p * b_gap)) * splat(rounded[r * blocks].scale);
      totals[r][p] = hn::MulAdd(hn::ConvertTo(kFloats, sums[r][p]), scales, totals[r][p]);
    }
  }
  ONNXSCOPE_EACH_SUM {
    const int64_t column = tile.column + p * tile.gap, count = std::min(kLanes, panels.columns - column);
    if (count <= 0) continue;
    store(tile.bias ? totals[r][p] + load(tile.bias + column, count) : totals[r][p],
          tile.c + r * panels.columns + column, count);
  }
#undef ONNXSCOPE_EACH_SUM
}

// A single row is bound by reading the weights, and one stream cannot keep the memory busy. So the window is cut into
// equal runs of panels, which are read side by side. They would overrun a window that is no multiple of kNibbleStreams
// panels, so only the last may be such: it overruns into the empty panels.
template <bool kByInstruction>
void multiply_rows(const Panels& panels, RoundedRows a, Window window, const float* bias, float* c) {
  const int64_t run = ceil_div(window.columns, kNibbleStreams * kLanes) * kLanes;
  for (int64_t column = window.column; column < window.column + run; column += kLanes) {
    for (int64_t row = window.row, end = row + window.rows; row < end;) {
      const RoundedRows rest{a.levels + row * panels.blocks * panels.block_size, a.blocks + row * panels.blocks};
      NibbleTile tile{column, run, rest, bias, c + row * panels.columns};
      if (end - row < kTallRows) {
        multiply_nibbles<kByInstruction, 1, kNibbleStreams>(panels, tile);
        ++row;
        continue;
      }
      for (; tile.column < column + kNibbleStreams * run; tile.column += kTallPanels * run)
        multiply_nibbles<kByInstruction, kTallRows, kTallPanels>(panels, tile);
      row += kTallRows;
    }
  }
}

}  // namespace

void pack_nibble_panel(const NibbleMatrix& matrix, Panels& panels, int64_t column) {
  const int64_t columns = std::min(kLanes, matrix.columns - column);
  const int64_t blocks = panels.blocks, words = matrix.block_size / 8;
  int32_t* to = panel_of(panels, column);
  if (columns <= 0) {
    std::fill_n(to, lanes_in_panel(panels), 0);
    return;
  }
  thread_local Scratch scratch;
  auto *codes = scratch.get<int32_t>(lanes_in_panel(panels)), *scales = codes + blocks * words * kLanes;
  if (columns < kLanes) std::fill_n(codes, lanes_in_panel(panels), 0);
  simd::transpose32(matrix.codes + column * blocks * words * 4, blocks * words, columns, blocks * words, codes, kLanes);
  simd::transpose32(matrix.scales + column * blocks, blocks, columns, blocks, scales, kLanes);
  for (int64_t block = 0; block < blocks; ++block, scales += kLanes) {
    for (const int32_t* end = codes + words * kLanes; codes < end; codes += kLanes, to += kLanes)
      store_ints(shuffle_nibbles(load_ints(codes)), to);
    to = std::copy_n(scales, kLanes, to);
    for (int64_t i = 0; matrix.zero_points && i < columns; ++i) {
      const uint8_t pair = matrix.zero_points[(column + i) * ceil_div(blocks, 2) + block / 2];
      panels.zero_points[column * blocks + block * kLanes + i] = pair >> (block % 2 * 4) & 15;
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
  const int64_t width = lanes(), columns = round_up(matrix.columns, kNibbleStreams * width);
  const int64_t column_blocks = checked_mul(columns, panels_.blocks);
  panels_.lanes = Buffer(checked_mul(column_blocks, matrix.block_size / 2 + sizeof(float)));
  if (matrix.zero_points) panels_.zero_points.resize(column_blocks);
  parallel_for("pack nibbles", columns, round_up(ceil_div(kWeightsPerThread, matrix.rows + 1), width),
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
        round_up(ceil_div(kMacsPerThread, (rows + kRowsThatReadingCosts) * (k + 1)), kNibbleStreams * lanes());
    parallel_for("nibble gemm", panels_.columns, grain, [&](int64_t begin, int64_t end) {
      HWY_DYNAMIC_DISPATCH(multiply_nibble_block)
      (panels_, rounded, {0, rows, begin, end - begin}, bias, c + first * panels_.columns);
    });
  }
}

}  // namespace onnxscope::simd
#endif
