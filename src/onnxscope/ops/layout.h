#pragma once

#include <cstdint>
#include <span>

#include "onnxscope/graph/attributes.h"
#include "onnxscope/graph/dim.h"

namespace onnxscope {

// Transpose's `perm`, checked. An empty one reverses the axes.
Shape checked_permutation(const Shape& perm, int64_t rank);

// Concat's axis, which the first opset let default to 1.
inline int64_t concat_axis(const Attributes& attributes) { return attributes.integer("axis", 1); }
// Appends a part to a shape, along an axis that is in range.
void append_along(Dims& whole, const Dims& part, int64_t axis);

// An error unless these sizes divide up an axis of size `extent`.
void check_split_sizes(std::span<const Dim> sizes, const Dim& extent);

// Of DepthToSpace and SpaceToDepth.
struct BlockLayout {
  explicit BlockLayout(const Attributes& attributes);

  int64_t block;
  bool depth_first;  // a pixel's place in its block is the major part of its channel, and not the minor one
};

}  // namespace onnxscope
