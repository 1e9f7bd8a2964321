#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxscope {

// An equation with one label for each axis. The axes under an ellipsis get the characters below 'A'.
struct EinsumEquation {
  static constexpr int kLabels = 128;

  EinsumEquation(std::string_view text, std::span<const int64_t> ranks);

  // Operands are multiplied from left to right. These are the labels that still matter once `operand` has joined.
  std::string needed_after(size_t operand) const;

  std::vector<std::string> inputs;
  std::string output;
};

// Those of `labels` that are in `others`, or that are not, in order and once each.
std::string labels_in(std::string_view labels, std::string_view others);
std::string labels_not_in(std::string_view labels, std::string_view others);

}  // namespace onnxscope
