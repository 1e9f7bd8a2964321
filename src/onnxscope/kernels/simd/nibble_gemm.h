#pragma once

#include <cstdint>
#include <vector>

#include "onnxscope/base/bytes.h"
#include "onnxscope/kernels/simd/packed_bytes.h"

namespace onnxscope::simd {

// Weights of four bits, as MatMulNBits stores them: each column in blocks that have a scale and a zero point, the first
// weight of a byte in its lower half. They may lie at any address.
struct NibbleMatrix {
  int64_t rows, columns;
  int64_t block_size;  // a multiple of 16
  const uint8_t* codes;
  const float* scales;
  const uint8_t* zero_points;  // two in a byte, with each column starting a new one; null stands for 8
};

// A product with such weights in integer arithmetic. Each block of a row of the other operand is rounded to 8 bits,
// with a scale of its own. The products of two blocks are summed exactly, and the blocks in float32.
//
// Each vector of columns is packed as a panel that is read from start to end. For each block, a panel
// has the codes and then the scales. A lane holds eight codes: a quad of them in the lower halves of its bytes, and the
// next quad in the upper ones.
class NibbleGemm {
 public:
  // In parallel. Only tests ask for the plain arithmetic where there is an instruction.
  explicit NibbleGemm(const NibbleMatrix& matrix, bool by_dot_instruction = has_byte_dot());

  // c = a * the weights + bias, in parallel. The bias may be null.
  void multiply(const float* a, int64_t m, const float* bias, float* c) const;

  struct Panels {
    int64_t rows, columns, block_size, blocks;
    bool by_instruction;
    Buffer lanes;
    std::vector<uint8_t> zero_points;  // by panel, block and column; empty where all are 8
  };

 private:
  Panels panels_;
};

}  // namespace onnxscope::simd
