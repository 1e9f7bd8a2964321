#pragma once

#include <cstdint>

#include "onnxscope/kernels/simd/gemm.h"

// The vector half of the matrix product: what happens to one block while it is in cache.
namespace onnxscope::simd {

inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kBlockDepth = 384;

// The floats in a vector.
int64_t lanes();
// The right-hand operand is read as panels of this many columns, each stored row after row. The last one is only as
// wide as the whole vectors that its columns need.
int64_t panel_width();

// The size of the fewest equal pieces, none larger than about `most`.
int64_t piece_size(int64_t size, int64_t most, int64_t multiple = 1);

// The size of a block of panels that stays in this machine's second-level cache, and how many columns of a depth that
// is.
int64_t block_floats();
int64_t block_width(int64_t columns, int64_t depth);

struct Window {
  int64_t row, rows, column, columns;
};

// How many threads a product is worth.
int64_t parts_worth(int64_t m, int64_t n, int64_t k);
// One thread's share of a result. The longer side is cut, so that the larger operand is read only once.
Window share_of(int64_t m, int64_t n, int64_t part, int64_t parts);

// These fill the last panel with zeros. pack_patches may write a vector past it.
void pack_matrix(Matrix matrix, Window window, float* panels);
void pack_matrix(HalfMatrix matrix, Window window, float* panels);
void pack_patches(const Patches& patches, Window window, float* panels);

// c = activation(scales * a * panels + biases + residual). Every pointer is to the block's own corner.
struct Block {
  int64_t rows, columns, depth;
  const float* a;
  int64_t a_stride;
  const float* panels;
  float* c;
  int64_t c_stride;
  Epilogue epilogue;
  const float* upcoming = nullptr;  // as many panels again, to fetch from memory meanwhile
};

void multiply_block(const Block& block);

// y = x * matrix, reading the matrix where it lies: with one row, nothing would repay packing.
void multiply_vector(const float* x, Matrix matrix, int64_t rows, int64_t columns, float* y);
void multiply_vector(const float* x, HalfMatrix matrix, int64_t rows, int64_t columns, float* y);

}  // namespace onnxscope::simd
