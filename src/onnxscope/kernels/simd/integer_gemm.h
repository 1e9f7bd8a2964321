#pragma once

#include <cstdint>
#include <variant>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/kernels/simd/gemm.h"

namespace onnxscope::simd {

// Laid out like Matrix.
struct ByteMatrix {
  const uint8_t* data;
  int64_t stride;
  bool transposed;
  bool is_signed;
  const int32_t* zero_points;  // one per row of a left operand, or per column of a right one
};

// (a - its zero points) * (b - its zero points). The operands are widened to 16 bits, so nothing saturates.
struct IntegerGemm {
  int64_t m, n, k;
  ByteMatrix a;
  std::variant<ByteMatrix, Patches> b;  // patches hold whole numbers, of at most 255 either way
};

// Takes a piece of one row of the result, which it may overwrite. Several threads call it at once.
using SumSink = FunctionRef<void(int64_t row, int64_t column, int32_t* sums, int64_t count)>;

void integer_gemm(const IntegerGemm& product, SumSink sink);

// Overwrites the sums with (sums + offset) * scale.
float* scale_sums(int32_t* sums, int32_t offset, float scale, int64_t size);

// y = (x - zero point) * scale, from elements of 2, 4 or 8 bits, the first in the lowest. Each block has its own scale
// and zero point, and a multiple of 16 elements.
void dequantize_packed(const uint8_t* x, int bits, const float* scales, const float* zero_points, int64_t block_size,
                       float* y, int64_t blocks);

}  // namespace onnxscope::simd
