#include "onnxscope/kernels/simd/gemm.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/os/processor.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/gemm_block.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/parallel/parallel_for.h"

// A block of b is packed into the second-level cache, and the rows of a pass over it six at a time, unpacked.
namespace onnxscope::simd {
namespace {

constexpr int64_t kTransposedRows = 16 * kTileRows;
constexpr int64_t kVectorColumns = 4096;
constexpr int64_t kVectorDepth = 4096;
constexpr int64_t kMacsPerThread = 128 * 1024;

// Read before main, since a static in a function could be locked when another thread forks.
const std::vector<int64_t> kCacheSizes = cache_sizes();

// A thin product is bound by reading its operands, and takes as long as one of a few more rows.
int64_t work_of(int64_t m, int64_t n, int64_t k) { return checked_mul((m + 3) * (n + 3), k + 1); }

template <class Stored>
Stored from_corner(Stored matrix, int64_t row, int64_t column) {
  matrix.data += matrix.transposed ? column * matrix.stride + row : row * matrix.stride + column;
  return matrix;
}

// A PackedMatrix holds its blocks of rows one after another, each as panels across all columns.
int64_t packed_offset(int64_t columns, Window window) {
  return window.row * round_up(columns, panel_width()) + window.column * window.rows;
}

const float* panels_of(const Gemm& product, Window window) {
  if (const auto* packed = std::get_if<const PackedMatrix*>(&product.b)) {
    return (*packed)->data() + packed_offset(product.n, window);
  }
  thread_local Scratch scratch;
  auto* panels = scratch.get<float>(window.rows * round_up(window.columns, panel_width()));
  if (const auto* patches = std::get_if<Patches>(&product.b)) {
    pack_patches(*patches, window, panels);
  } else if (const auto* halves = std::get_if<HalfMatrix>(&product.b)) {
    pack_matrix(*halves, window, panels);
  } else {
    pack_matrix(std::get<Matrix>(product.b), window, panels);
  }
  return panels;
}

// The sum starts from the biases and the residual, later blocks add to it, and the last one activates it.
Epilogue epilogue_of(const Gemm& product, int64_t row, Window of_b) {
  const Epilogue& whole = product.epilogue;
  const bool first = of_b.row == 0, last = of_b.row + of_b.rows == product.k;
  return {.scale = whole.scale,
          .row_bias = first ? advance(whole.row_bias, row) : nullptr,
          .column_bias = first ? advance(whole.column_bias, of_b.column) : nullptr,
          .residual = advance(first ? whole.residual : product.c, row * product.c_stride + of_b.column),
          .activation = last ? whole.activation : Activation{},
          .row_scale = advance(whole.row_scale, row),
          .column_scale = advance(whole.column_scale, of_b.column)};
}

void multiply_by_block(const Gemm& product, Window of_c, Window of_b, const float* upcoming) {
  const float* panels = panels_of(product, of_b);
  const int64_t step = product.a.transposed ? kTransposedRows : of_c.rows;
  for (int64_t row = of_c.row, end = of_c.row + of_c.rows; row < end; row += step) {
    const int64_t rows = std::min(step, end - row);
    Matrix a = from_corner(product.a, row, of_b.row);
    if (a.transposed) {
      thread_local Scratch scratch;
      auto* upright = scratch.get<float>(rows * of_b.rows);
      transpose32(a.data, a.stride, of_b.rows, rows, upright, of_b.rows);
      a = {upright, of_b.rows};
    }
    multiply_block({rows, of_b.columns, of_b.rows, a.data, a.stride, panels,
                    product.c + row * product.c_stride + of_b.column, product.c_stride, epilogue_of(product, row, of_b),
                    upcoming});
  }
}

void multiply_blocks(const Gemm& product, Window of_c) {
  const int64_t depth = piece_size(product.k, kBlockDepth);
  const int64_t width = block_width(of_c.columns, depth);
  const int64_t end = of_c.column + of_c.columns;
  const auto block_at = [&](int64_t row, int64_t column) {
    return Window{row, std::min(depth, product.k - row), column, std::min(width, end - column)};
  };
  for (Window block = block_at(0, of_c.column); block.column < end;) {
    const bool last = block.row + depth >= product.k;
    const Window next = last ? block_at(0, block.column + width) : block_at(block.row + depth, block.column);
    const bool packed = std::holds_alternative<const PackedMatrix*>(product.b);
    multiply_by_block(product, of_c, block, packed && next.column < end ? panels_of(product, next) : nullptr);
    block = next;
  }
}

// A deep product is summed in pieces, and those in double, so that it does not drift.
template <class Stored>
void multiply_deep_vector(const float* x, Stored matrix, int64_t rows, int64_t columns, float* y) {
  if (rows <= kVectorDepth) return multiply_vector(x, matrix, rows, columns, y);
  double totals[kVectorColumns];
  std::fill_n(totals, columns, 0);
  for (int64_t row = 0; row < rows; row += kVectorDepth) {
    multiply_vector(x + row, from_corner(matrix, row, 0), std::min(kVectorDepth, rows - row), columns, y);
    accumulate(y, totals, y, columns);
  }
}

template <class Stored>
void multiply_single_row(const Gemm& product, Stored b, Window of_c) {
  for (int64_t done = 0; done < of_c.columns; done += kVectorColumns) {
    const Window of_b{0, product.k, of_c.column + done, std::min(kVectorColumns, of_c.columns - done)};
    float sums[kVectorColumns];
    multiply_deep_vector(product.a.data, from_corner(b, 0, of_b.column), of_b.rows, of_b.columns, sums);
    const Epilogue epilogue = epilogue_of(product, 0, of_b);
    if (epilogue.column_scale) binary(Binary::kMul, sums, epilogue.column_scale, sums, of_b.columns);
    scale_shift(sums, epilogue.scale * (epilogue.row_scale ? *epilogue.row_scale : 1),
                epilogue.row_bias ? *epilogue.row_bias : 0, sums, of_b.columns);
    for (const float* addend : {epilogue.column_bias, epilogue.residual}) {
      if (addend) binary(Binary::kAdd, sums, addend, sums, of_b.columns);
    }
    unary(epilogue.activation, sums, product.c + of_b.column, of_b.columns);
  }
}

// A single column is the transpose of a single row.
Gemm as_wide_as_possible(const Gemm& product) {
  const auto* b = std::get_if<Matrix>(&product.b);
  if (product.n != 1 || product.c_stride != 1 || !b || (!b->transposed && b->stride != 1)) return product;
  Gemm flipped{1,
               product.m,
               product.k,
               {b->data, product.k},
               Matrix{product.a.data, product.a.stride, !product.a.transposed},
               product.c,
               product.m,
               product.epilogue};
  std::swap(flipped.epilogue.row_bias, flipped.epilogue.column_bias);
  std::swap(flipped.epilogue.row_scale, flipped.epilogue.column_scale);
  return flipped;
}

void multiply_part(const Gemm& given, int64_t part, int64_t parts) {
  const Gemm product = as_wide_as_possible(given);
  const Window of_c = share_of(product.m, product.n, part, parts);
  if (of_c.rows == 0 || of_c.columns == 0) return;
  if (product.m == 1 && !product.a.transposed) {
    if (const auto* floats = std::get_if<Matrix>(&product.b)) return multiply_single_row(product, *floats, of_c);
    if (const auto* halves = std::get_if<HalfMatrix>(&product.b)) return multiply_single_row(product, *halves, of_c);
  }
  multiply_blocks(product, of_c);
}

}  // namespace

int64_t piece_size(int64_t size, int64_t most, int64_t multiple) {
  return size == 0 ? multiple : round_up(ceil_div(size, ceil_div(size, most)), multiple);
}

// The block shares that cache with the next one, which is being fetched, and with the rows of a and c that pass by.
int64_t block_floats() {
  constexpr int64_t kLeastBytes = 144 * 1024, kMostBytes = 512 * 1024;
  return std::clamp(kCacheSizes.size() > 1 ? kCacheSizes[1] / 4 : 0, kLeastBytes, kMostBytes) / 4;
}

int64_t block_width(int64_t columns, int64_t depth) {
  return piece_size(columns, ceil_div(block_floats(), std::max<int64_t>(depth, 32)), panel_width());
}

Window share_of(int64_t m, int64_t n, int64_t part, int64_t parts) {
  const bool by_rows = m > n;
  const int64_t size = by_rows ? m : n, unit = by_rows ? kTileRows : panel_width();
  const auto edge = [&](int64_t i) { return std::min(size, ceil_div(size, unit) * i / parts * unit); };
  const int64_t first = edge(part), count = edge(part + 1) - first;
  return by_rows ? Window{first, count, 0, n} : Window{0, m, first, count};
}

int64_t parts_worth(int64_t m, int64_t n, int64_t k) {
  return std::clamp<int64_t>(work_of(m, n, k) / kMacsPerThread, 1, available_threads());
}

PackedMatrix::PackedMatrix(Matrix matrix, int64_t rows, int64_t columns)
    : panels_(checked_mul(checked_mul(rows, round_up(columns, panel_width())), sizeof(float))) {
  const int64_t depth = piece_size(rows, kBlockDepth), width = 16 * panel_width();
  const int64_t across = ceil_div(columns, width);
  parallel_for("pack weights", ceil_div(rows, depth) * across, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i / across * depth, column = i % across * width;
      const Window window{row, std::min(depth, rows - row), column, std::min(width, columns - column)};
      pack_matrix(matrix, window, panels_.as<float>() + packed_offset(columns, window));
    }
  });
}

void gemm_serial(const Gemm& product) { multiply_part(product, 0, 1); }

void gemm(const Gemm& product) {
  gemm_batch(1, [&](int64_t /*index*/) { return product; });
}

void gemm_batch(int64_t count, FunctionRef<Gemm(int64_t index)> product) {
  if (count == 0) return;
  const Gemm first = product(0);
  const int64_t threads = available_threads();
  const int64_t parts = count >= 4 * threads || count % threads == 0 ? 1 : parts_worth(first.m, first.n, first.k);
  const int64_t grain = ceil_div(kMacsPerThread * parts, work_of(first.m, first.n, first.k));
  parallel_for("gemm", count * parts, grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) multiply_part(product(i / parts), i % parts, parts);
  });
}

}  // namespace onnxscope::simd
