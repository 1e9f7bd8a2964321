#include "onnxscope/kernels/simd/thin_gemm.h"

#include <algorithm>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/targets.h"
#include "onnxscope/parallel/parallel_for.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/thin_gemm.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

constexpr int kThinRows = 4;
constexpr int kThinVectors = kLanes >= 16 ? 4 : 2;  // times the rows, the sums that fit into the registers
constexpr int64_t kFloatsAhead = 256;

// From a stored row to the one that is fetched meanwhile.
int64_t distance_ahead(int64_t width, int64_t stride) { return ceil_div(kFloatsAhead, width + 1) * stride; }

HWY_INLINE void fetch_row(const float* row, int64_t width) {
  constexpr int64_t kLine = 16;
  for (int64_t i = 0; i < width; i += kLine) __builtin_prefetch(row + i);
}

// Takes turns among several runs of stored rows, as one stream cannot keep the memory busy.
template <class Visit>
HWY_INLINE void for_rows_in_streams(int64_t rows, Visit visit) {
  constexpr int64_t kStreams = 4;
  const int64_t run = ceil_div(rows, kStreams);
  for (int64_t first = 0; first < run; ++first) {
    for (int64_t row = first; row < rows; row += run) visit(row);
  }
}

// Each stored row of b gives a column of c.
template <int kRows>
HWY_NOINLINE void multiply_by_keys(const ThinGemm& product) {
  const ThinGemm p = product;  // a copy, which the stores cannot change
  const int64_t ahead = distance_ahead(p.k, p.b.stride);
  for_rows_in_streams(p.n, [&](int64_t column) ONNXSCOPE_LAMBDA {
    const float* key = p.b.data + column * p.b.stride;
    fetch_row(key + ahead, p.k);
    Floats sums[kRows];
    ONNXSCOPE_UNROLL for (int r = 0; r < kRows; ++r) sums[r] = splat(0);
    for_vectors(p.k, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
      const Floats part = load(key + i, count);
      ONNXSCOPE_UNROLL for (int r = 0; r < kRows; ++r) sums[r] =
          hn::MulAdd(load(p.a + r * p.a_stride + i, count), part, sums[r]);
    });
    ONNXSCOPE_UNROLL for (int r = 0; r < kRows; ++r) p.c[r * p.c_stride + column] = p.scale * sum_lanes(sums[r]);
  });
}

// Each stored row of b gives a term of every column of c. This takes `count` columns for each of kVectors.
template <int kRows, int kVectors>
HWY_INLINE void multiply_by_some_values(const ThinGemm& product, int64_t column, int64_t count) {
#define ONNXSCOPE_EACH_SUM \
  ONNXSCOPE_UNROLL for (int r = 0; r < kRows; ++r) ONNXSCOPE_UNROLL for (int v = 0; v < kVectors; ++v)
  const ThinGemm p = product;
  const int64_t ahead = distance_ahead(p.n, p.b.stride);
  Floats sums[kRows][kVectors];
  ONNXSCOPE_EACH_SUM sums[r][v] = splat(0);
  for_rows_in_streams(p.k, [&](int64_t i) ONNXSCOPE_LAMBDA {
    const float* value = p.b.data + i * p.b.stride + column;
    if (column == 0) fetch_row(value + ahead, p.n);
    ONNXSCOPE_EACH_SUM sums[r][v] =
        hn::MulAdd(splat(p.a[r * p.a_stride + i]), load(value + v * kLanes, count), sums[r][v]);
  });
  ONNXSCOPE_EACH_SUM store(sums[r][v] * splat(p.scale), p.c + r * p.c_stride + column + v * kLanes, count);
#undef ONNXSCOPE_EACH_SUM
}

template <int kRows>
HWY_NOINLINE void multiply_by_values(const ThinGemm& product) {
  int64_t column = 0;
  for (; column + kThinVectors * kLanes <= product.n; column += kThinVectors * kLanes)
    multiply_by_some_values<kRows, kThinVectors>(product, column, kLanes);
  for (; column < product.n; column += kLanes)
    multiply_by_some_values<kRows, 1>(product, column, std::min(kLanes, product.n - column));
}

using ThinFunction = void (*)(const ThinGemm&);

constexpr ThinFunction kByKeys[kThinRows] = {multiply_by_keys<1>, multiply_by_keys<2>, multiply_by_keys<3>,
                                             multiply_by_keys<4>};
constexpr ThinFunction kByValues[kThinRows] = {multiply_by_values<1>, multiply_by_values<2>, multiply_by_values<3>,
                                               multiply_by_values<4>};

}  // namespace

void thin_gemm(const ThinGemm& product) {
  for (ThinGemm rest = product; rest.m > 0; rest.m -= kThinRows) {
    rest.a = product.a + (product.m - rest.m) * product.a_stride;
    rest.c = product.c + (product.m - rest.m) * product.c_stride;
    const int64_t rows = std::min<int64_t>(rest.m, kThinRows);
    product.b.transposed ? kByKeys[rows - 1](rest) : kByValues[rows - 1](rest);
  }
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(thin_gemm);

namespace {

constexpr int64_t kPieceRows = 256;  // stored ones, which stay in the second-level cache for further passes
constexpr int64_t kThinStepsPerThread = 32768;

int64_t stored_rows(const ThinGemm& product) { return product.b.transposed ? product.n : product.k; }

// A piece of keys gives some columns of the result. A piece of values gives a term of all, which goes to `term`.
void multiply_piece(ThinGemm piece, int64_t first, float* term) {
  const int64_t rows = std::min(kPieceRows, stored_rows(piece) - first);
  if (rows <= 0) return;
  piece.b.data += first * piece.b.stride;
  if (piece.b.transposed) {
    piece.n = rows;
    piece.c += first;
  } else {
    piece.k = rows;
    piece.a += first;
    piece.c = term;
    piece.c_stride = piece.n;
  }
  HWY_DYNAMIC_DISPATCH(thin_gemm)(piece);
}

void add_up_terms(const ThinGemm& product, const float* terms, int64_t term_stride) {
  for (int64_t row = 0; row < product.m; ++row) {
    float* c = product.c + row * product.c_stride;
    std::fill_n(c, product.n, 0);
    for (int64_t piece = 0; piece * kPieceRows < product.k; ++piece)
      binary(Binary::kAdd, c, terms + piece * term_stride + row * product.n, c, product.n);
  }
}

}  // namespace

void thin_gemm_batch(int64_t count, FunctionRef<ThinGemm(int64_t index)> product) {
  int64_t most_rows = 0, most_steps = 0, term_size = 0;
  for (int64_t i = 0; i < count; ++i) {
    const ThinGemm each = product(i);
    most_rows = std::max(most_rows, stored_rows(each));
    most_steps = std::max(most_steps, checked_product({{each.m + 1, each.n, each.k}}));
    if (!each.b.transposed) term_size = std::max(term_size, checked_mul(each.m, each.n));
  }
  const int64_t pieces = std::max<int64_t>(ceil_div(most_rows, kPieceRows), 1);
  thread_local Scratch scratch;
  auto* terms = scratch.get<float>(checked_product({{count, pieces, term_size}}));
  parallel_for("read cache", count * pieces, ceil_div(kThinStepsPerThread, most_steps / pieces + 1),
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i)
                   multiply_piece(product(i / pieces), i % pieces * kPieceRows, terms + i * term_size);
               });
  if (term_size == 0) return;
  parallel_for("add up", count, ceil_div(kThinStepsPerThread, pieces * term_size), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (const ThinGemm each = product(i); !each.b.transposed)
        add_up_terms(each, terms + i * pieces * term_size, term_size);
    }
  });
}

}  // namespace onnxscope::simd
#endif
