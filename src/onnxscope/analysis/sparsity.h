#pragma once

// The patterns that pruning leaves in a weight's zeros. They are sought along its first two axes, which are the
// channels of a convolution's weight and the sides of a matrix.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "onnxscope/graph/tensor.h"

namespace onnxscope {

struct ZeroBlocks {
  std::array<int64_t, 2> shape;
  double share;  // of all blocks, those that hold only zeros
};

struct Sparsity {
  // Those along which every group of four elements has at least two zeros.
  std::vector<int64_t> two_of_four_axes;
  // The largest blocks, with sides that are powers of two, that still hold nearly all of the zeros.
  std::optional<ZeroBlocks> blocks;
};

// A tensor whose count of `zeros` shows that it was not pruned is not read.
Sparsity find_sparsity(const Tensor& tensor, int64_t zeros);

}  // namespace onnxscope
