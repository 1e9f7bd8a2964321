#pragma once

#include <cstdint>

#include "onnxscope/graph/attributes.h"
#include "onnxscope/graph/dim.h"

namespace onnxscope {

// How an operand of a matrix product is stored.
struct OperandLayout {
  // `operand` is "A" or "B".
  OperandLayout(const Attributes& attributes, std::string_view operand);

  bool transposed;
  bool batch_in_middle;  // [rows, batch..., columns]
};

// NumPy's matmul: a batch of m by k matrices times a batch of k by n ones, where a vector stands for one row or column.
struct ProductShape {
  ProductShape(Dims a, OperandLayout a_layout, Dims b, OperandLayout b_layout);

  Dims a_batch, b_batch, batch;
  Dim m, n, k;
  Dims result;
};

// Weights of a few bits each, in blocks along the summed axis that share a scale and a zero point.
struct BlockQuantization {
  explicit BlockQuantization(const Attributes& attributes);

  int64_t k, n, bits, block_size;
  int64_t blocks;  // in each of the n rows
};

}  // namespace onnxscope
