#include "onnxscope/kernels/simd/byte_gemm.h"

#include <array>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/targets.h"
#include "onnxscope/parallel/parallel_for.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/byte_gemm.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/bytes-inl.h"

// A block of rows passes over one panel after another, a tile of six rows at a time. A tile sums the whole depth in
// registers. The zero points come in afterwards, since for the rows a and the columns b of depth k,
//
//   sum((a - za) * (b - zb)) = sum(a * b) - za * (sum(b) - k * zb) - zb * sum(a).
//
// Usually za is the same for all rows, so the second term is where a tile starts from, and zb is zero.
HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

constexpr int kByteTileRows = 6;
constexpr int64_t kByteBlockRows = 10 * kByteTileRows;

// What the tiles of one panel have in common.
struct BytePanel {
  const Quad* quads;
  const PackedBytes::Spills* spills;
  std::span<const int64_t> segments;
  int64_t pitch, segment_length;
  const char* prefetch;
  int64_t prefetch_step;
  alignas(64) int32_t start[kPanelWidth];
};

template <bool kByInstruction, int kRows, int kVectors>
HWY_NOINLINE void sum_tile(const uint8_t* const* rows, BytePanel& panel, int32_t* results) {
#define ONNXSCOPE_EACH_SUM \
  ONNXSCOPE_UNROLL for (int r = 0; r < kRows; ++r) ONNXSCOPE_UNROLL for (int v = 0; v < kVectors; ++v)
  Ints sums[kRows][kVectors];
  ONNXSCOPE_EACH_SUM sums[r][v] = load_ints(panel.start + v * kLanes);
  const uint8_t* a[kRows];
  ONNXSCOPE_UNROLL for (int r = 0; r < kRows; ++r) a[r] = rows[r];
  const Quad* b = panel.quads;
  const char* prefetch = panel.prefetch;
  const int64_t prefetch_step = panel.prefetch_step;
  const Ints shortfall = splat_int(static_cast<int32_t>(kUnsignedShortfall * 0x01010101U));
  const auto add_quads = [&](int r, int v, int64_t byte, const Quad* weights) ONNXSCOPE_LAMBDA {
    sums[r][v] = add_quad_products<kByInstruction>(splat_quad(a[r] + byte) ^ shortfall, load_ints(weights), sums[r][v]);
  };

  for (const int64_t segment : panel.segments) {
    for (int64_t byte = segment * panel.pitch, end = byte + panel.segment_length; byte < end; byte += 4) {
      __builtin_prefetch(prefetch += prefetch_step, 0, 2);
      ONNXSCOPE_EACH_SUM add_quads(r, v, byte, b + v * kLanes);
      b += kVectors * kLanes;
    }
  }
  ONNXSCOPE_UNROLL
  for (int v = 0; v < (kIsX86 && !kByInstruction ? kVectors : 0); ++v) {
    b = panel.spills[v].quads.data();
    for (const PackedBytes::Spills::Place place : panel.spills[v].places) {
      const int64_t byte = panel.segments[place.segment] * panel.pitch + place.byte;
      ONNXSCOPE_UNROLL for (int r = 0; r < kRows; ++r) add_quads(r, v, byte, b);
      b += kLanes;
    }
  }
  panel.prefetch = prefetch;
  ONNXSCOPE_EACH_SUM store_ints(sums[r][v], results + r * kPanelWidth + v * kLanes);
#undef ONNXSCOPE_EACH_SUM
}

using ByteTileFunction = void (*)(const uint8_t* const*, BytePanel&, int32_t*);

// Three and five rows are computed as four and six, which spares a third of the code.
template <bool kByInstruction, int... kFewer>
ByteTileFunction tile_for(int64_t rows, int64_t vectors, std::integer_sequence<int, kFewer...> /*counts*/) {
  static constexpr ByteTileFunction kTiles[][4] = {
      {sum_tile<kByInstruction, 1, kFewer + 1>, sum_tile<kByInstruction, 2, kFewer + 1>,
       sum_tile<kByInstruction, 4, kFewer + 1>, sum_tile<kByInstruction, 6, kFewer + 1>}...};
  return kTiles[vectors - 1][rows == 1 ? 0 : (rows + 1) / 2];
}

class ByteBlock {
 public:
  ByteBlock(const ByteGemm& product, int64_t first, int64_t count)
      : product_(product), b_(*product.b), first_(first), count_(count) {
    for (int64_t r = 0; r < round_up(count, 2); ++r) rows_[r] = product.a.start_of(first + std::min(r, count - 1));
  }

  // `upcoming` is the column of the panel that will be needed next.
  void multiply(int64_t column, int64_t upcoming) {
    const int64_t columns = std::min(kPanelWidth, b_.columns - column), vectors = ceil_div(columns, kLanes);
    // Each step of each tile fetches a little of it, but no more than a line.
    const int64_t share = ceil_div(vectors * kLanes * sizeof(Quad), ceil_div(count_, kByteTileRows));
    BytePanel panel{b_.panel_at(column),         &b_.spills[column / kLanes],
                    product_.a.segments,         product_.a.pitch,
                    b_.segment_length,           reinterpret_cast<const char*>(b_.panel_at(upcoming)),
                    std::min<int64_t>(share, 64)};
    const bool has_column_zeros = prepare_columns(column, columns, panel.start);
    for (int64_t row = 0; row < count_; row += kByteTileRows) {
      const int64_t rows = std::min<int64_t>(kByteTileRows, count_ - row);
      const std::make_integer_sequence<int, kPanelVectors> counts;
      const ByteTileFunction tile =
          b_.by_instruction ? tile_for<true>(rows, vectors, counts) : tile_for<false>(rows, vectors, counts);
      tile(rows_ + row, panel, sums_ + row * kPanelWidth);
    }
    if (product_.row_zeros) subtract_products(product_.row_zeros + first_, centred_sums_, columns);
    if (has_column_zeros) subtract_products(row_sums(), zeros_, columns);
    simd::finish_sums(sums_, kPanelWidth,
                      {product_.first_row + first_, count_, product_.first_column + column, columns}, product_.sink);
  }

 private:
  // Returns whether any of them has a zero point.
  bool prepare_columns(int64_t column, int64_t columns, int32_t* start) {
    bool has_zeros = false;
    for_vectors(columns, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
      const auto given = [&](const int32_t* values) ONNXSCOPE_LAMBDA {
        return values ? load(kInts, values + column + i, count) : splat_int(0);
      };
      const Ints zeros =
          hn::IfThenElseZero(hn::FirstN(kInts, count), given(product_.column_zeros) - splat_int(b_.excess));
      const Ints sums = load_ints(b_.column_sums.data() + column + i);
      const Ints centred = sums - hn::Mul(zeros, splat_int(static_cast<int32_t>(b_.depth())));
      store_ints(zeros, zeros_ + i);
      store_ints(centred, centred_sums_ + i);
      store_ints(given(product_.bias) + hn::Mul(sums, splat_int(kUnsignedShortfall)) -
                     hn::Mul(centred, splat_int(product_.a_zero)),
                 start + i);
      has_zeros |= !hn::AllTrue(kInts, zeros == splat_int(0));
    });
    return has_zeros;
  }

  const int32_t* row_sums() {
    for (int64_t r = 0; r < count_ && !has_row_sums_; ++r) {
      Ints sums = splat_int(0);
      for (const int64_t segment : product_.a.segments) {
        const uint8_t* bytes = rows_[r] + segment * product_.a.pitch;
        for_vectors(b_.segment_length,
                    [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA { sums += load_bytes(bytes + i, count); });
      }
      row_sums_[r] = hn::GetLane(hn::SumOfLanes(kInts, sums));
    }
    has_row_sums_ = true;
    return row_sums_;
  }

  void subtract_products(const int32_t* of_rows, const int32_t* of_columns, int64_t columns) {
    for (int64_t r = 0; r < count_; ++r) {
      int32_t* sums = sums_ + r * kPanelWidth;
      for (int64_t i = 0; i < columns; i += kLanes)
        store_ints(load_ints(sums + i) - hn::Mul(splat_int(of_rows[r]), load_ints(of_columns + i)), sums + i);
    }
  }

  const ByteGemm& product_;
  const PackedBytes& b_;
  int64_t first_, count_;
  bool has_row_sums_ = false;
  const uint8_t* rows_[kByteBlockRows];
  int32_t row_sums_[kByteBlockRows], zeros_[kPanelWidth], centred_sums_[kPanelWidth];
  alignas(64) int32_t sums_[kByteBlockRows * kPanelWidth];
};

}  // namespace

int64_t most_block_rows() { return kByteBlockRows; }

void multiply_byte_block(const ByteGemm& product, Window window) {
  ByteBlock block(product, window.row, window.rows);
  const int64_t end = window.column + window.columns;
  for (int64_t column = window.column; column < end; column += kPanelWidth)
    block.multiply(column, column + kPanelWidth < end ? column + kPanelWidth : window.column);
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(most_block_rows);
HWY_EXPORT(multiply_byte_block);

ByteRows unsigned_rows(ByteMatrix matrix, int64_t rows, int64_t depth) {
  static constexpr int64_t kOneSegment[] = {0};
  if (!matrix.transposed && !matrix.is_signed && depth % 4 == 0) return {matrix.data, rows, matrix.stride, kOneSegment};
  thread_local Scratch scratch;
  auto* copy = scratch.get<uint8_t>(rows * depth);
  for (int64_t row = 0; row < rows; ++row) {
    uint8_t* to = copy + row * depth;
    for (int64_t i = 0; matrix.transposed && i < depth; ++i) to[i] = matrix.data[i * matrix.stride + row];
    if (matrix.is_signed || !matrix.transposed)
      copy_bytes(matrix.transposed ? to : matrix.data + row * matrix.stride, matrix.is_signed, to, depth);
  }
  return {copy, rows, depth, kOneSegment};
}

// Where there are few blocks of rows, the threads share the columns too.
void byte_gemm_batch(int64_t count, FunctionRef<ByteGemm(int64_t index)> product) {
  constexpr int64_t kMacsPerThread = 512 * 1024, kRowsThatReadingCosts = 8;
  if (count == 0) return;
  const ByteGemm first = product(0);
  const int64_t rows = first.a.count, columns = first.b->columns, threads = available_threads();
  if (rows == 0 || columns == 0) return;
  const int64_t block_rows = piece_size(rows, HWY_DYNAMIC_DISPATCH(most_block_rows)(), 6);
  const int64_t blocks = ceil_div(rows, block_rows);
  const int64_t width =
      piece_size(columns, ceil_div(columns, count * blocks < 4 * threads ? threads : 1), panel_width());
  const int64_t parts = ceil_div(columns, width);
  const int64_t macs = checked_mul((std::min(rows, block_rows) + kRowsThatReadingCosts) * width, first.b->depth() + 16);
  parallel_for("byte gemm", count * parts * blocks, ceil_div(kMacsPerThread, macs), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i % blocks * block_rows, column = i / blocks % parts * width;
      const Window window{row, std::min(block_rows, rows - row), column, std::min(width, columns - column)};
      HWY_DYNAMIC_DISPATCH(multiply_byte_block)(count == 1 ? first : product(i / (blocks * parts)), window);
    }
  });
}

}  // namespace onnxscope::simd
#endif
