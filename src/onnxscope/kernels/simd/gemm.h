#pragma once

#include <cstdint>
#include <variant>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/function_ref.h"
#include "onnxscope/kernels/simd/elementwise.h"

namespace onnxscope::simd {

// Element (row, column) is data[row * stride + column], or data[column * stride + row] when transposed.
struct Matrix {
  const float* data = nullptr;
  int64_t stride = 0;
  bool transposed = false;
};

// Weights of 16 bits, laid out like Matrix. They are widened a block at a time, and so take half the memory and its
// time.
struct HalfMatrix {
  const uint16_t* data;
  int64_t stride;
  bool transposed;
  bool is_bfloat16;
};

// The patches under a convolution's window, which are never stored as a matrix. Columns come in lines of equal length:
// element (row, line * line_length + i) is data[row_offsets[row] + line_offsets[line] + i].
// A vector's worth of memory past each line must be readable.
struct Patches {
  const float* data = nullptr;
  const int64_t* row_offsets = nullptr;
  const int64_t* line_offsets = nullptr;
  int64_t line_length = 0;
};

// A right-hand operand in the order in which the product reads it. Packing pays for weights that are used again.
class PackedMatrix {
 public:
  PackedMatrix() = default;
  PackedMatrix(Matrix matrix, int64_t rows, int64_t columns);  // in parallel

  const float* data() const { return panels_.as<float>(); }

 private:
  Buffer panels_;
};

// Steps through an operand that may be absent.
inline const float* advance(const float* operand, int64_t by) { return operand ? operand + by : nullptr; }

// Applied while a tile of the result is still in registers or in the nearest cache. Null stands for zero.
struct Epilogue {
  float scale = 1;
  const float* row_bias = nullptr;     // m values
  const float* column_bias = nullptr;  // n values
  const float* residual = nullptr;     // laid out like c, and may be c
  Activation activation;
  const float* row_scale = nullptr;  // further factors of the product; null stands for one
  const float* column_scale = nullptr;
};

// c = activation(scales * a * b + biases + residual), where a is m by k, b is k by n, and c is m by n.
// The operands may lie at any address, as weights in a file do.
struct Gemm {
  int64_t m = 0, n = 0, k = 0;
  Matrix a;
  std::variant<Matrix, HalfMatrix, const PackedMatrix*, Patches> b;
  float* c = nullptr;
  int64_t c_stride = 0;
  Epilogue epilogue;
};

void gemm(const Gemm& product);

// Products of equal sizes, in one parallel region.
void gemm_batch(int64_t count, FunctionRef<Gemm(int64_t index)> product);

// On the calling thread, for use inside a parallel loop.
void gemm_serial(const Gemm& product);

}  // namespace onnxscope::simd
