#pragma once

#include <cstdint>

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

// Of RNN, GRU, LSTM and DynamicQuantizeLSTM.
struct RecurrentAttributes {
  enum class Cell { kPlain = 1, kGru = 3, kLstm = 4 };  // each is its number of gates
  enum class Direction { kForward, kReverse, kBoth };
  enum Input { kX, kWeights, kRecurrence, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };
  // Of a quantised layer's kWeights or kRecurrence. Its zero points are the next input.
  static constexpr int scales_of(int matrix) { return matrix == kWeights ? 8 : 10; }

  RecurrentAttributes(const Attributes& attributes, const Node& node);

  int64_t gates() const { return static_cast<int64_t>(cell); }
  int64_t directions() const { return direction == Direction::kBoth ? 2 : 1; }

  Cell cell;
  Direction direction;
  bool batch_first;
  bool quantized;  // and its matrices are stored transposed
};

}  // namespace onnxscope
