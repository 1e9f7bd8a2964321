#pragma once

#include <cstdint>
#include <span>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/kernels/simd/packed_bytes.h"
#include "onnxscope/kernels/simd/sums.h"

namespace onnxscope::simd {

// The left-hand operand: unsigned bytes, read where they lie. Each segment is read up to a whole quad.
// For a convolution, the rows are the windows over a batch of images whose channels come last.
struct ByteRows {
  const uint8_t* start_of(int64_t row) const {
    if (origins.empty()) return data + row * pitch;
    return data + (row / std::ssize(origins) * image_size + origins[row % std::ssize(origins)]) * pitch;
  }

  const uint8_t* data;
  int64_t count;
  int64_t pitch;                      // the bytes in a pixel, which is the unit of the three below
  std::span<const int64_t> segments;  // from the start of a row
  std::span<const int64_t> origins;   // of the rows within an image; without them, each pixel starts a row
  int64_t image_size = 0;
};

// The rows of a matrix. Signed bytes become unsigned ones that are 128 larger. Where they cannot be read as they lie,
// they are copied to the thread's working memory.
ByteRows unsigned_rows(ByteMatrix matrix, int64_t rows, int64_t depth);

// (a - its zero points) * (b - its zero points) + bias. The sums are exact, and wrap around in 32 bits.
struct ByteGemm {
  ByteRows a;
  const PackedBytes* b;
  SumSink sink;
  int64_t first_row = 0, first_column = 0;  // of the result, in the sink
  int32_t a_zero = 0;
  const int32_t* row_zeros = nullptr;     // further ones of a, one for each row
  const int32_t* column_zeros = nullptr;  // of the matrix that b was packed from; null stands for zero
  const int32_t* bias = nullptr;          // one for each column
};

// Products of equal sizes, in one parallel region.
void byte_gemm_batch(int64_t count, FunctionRef<ByteGemm(int64_t index)> product);

inline void byte_gemm(const ByteGemm& product) {
  byte_gemm_batch(1, [&](int64_t /*index*/) { return product; });
}

}  // namespace onnxscope::simd
