#pragma once

#include <cstdint>
#include <optional>

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

// Before opset 7, a second operand could be lined up with the first from an axis, and not from the end.
class LegacyBroadcast {
 public:
  LegacyBroadcast(const Node& node, const Attributes& attributes);

  // How many axes of size one to append to the second operand, so that NumPy's rule gives the same.
  int64_t trailing_axes(int64_t first_rank, int64_t second_rank) const;

 private:
  std::optional<int64_t> axis_;
};

}  // namespace onnxscope
