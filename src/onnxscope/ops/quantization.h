#pragma once

#include <cstdint>

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

// Which elements share a scale: all, where there is one scale; else a slice along the axis, or a block of one.
struct Granularity {
  static Granularity of(const Attributes& attributes) {
    return {attributes.integer("axis", 1), attributes.integer("block_size", 0)};
  }

  int64_t axis = 1;
  int64_t block = 0;
};

// The attributes of GatherBlockQuantized.
struct BlockGather {
  BlockGather(const Attributes& attributes, DataType stored);

  int64_t gather_axis, quantize_axis;
  int64_t block;             // 0 for a whole axis
  int codes_per_element{1};  // uint8 data packs them along its last axis
};

}  // namespace onnxscope
