#pragma once

#include <cstdint>
#include <span>

#include "onnxscope/base/error.h"
#include "onnxscope/graph/tensor.h"

namespace onnxscope {

// From [-extent, extent) to [0, extent), or an error.
inline int64_t checked_index(int64_t index, int64_t extent) {
  require(index >= -extent && index < extent, "the index {} is out of range for a size of {}", index, extent);
  return index < 0 ? index + extent : index;
}

// As Gather does. `data` need not be aligned, and `y` may have any shape of the right size.
void gather_slices(const Tensor& data, int64_t axis, std::span<const int64_t> indices, Tensor& y);

}  // namespace onnxscope
