#pragma once

#include <cstdint>

#include "onnxscope/graph/dim.h"

namespace onnxscope {

// A position in a sequence, counted from the front, or an error. One may insert at the end too.
int64_t sequence_position(int64_t position, int64_t length, bool inserting = false);

// The sizes of the parts when SplitToSequence cuts an axis into lengths of `part`, of which the last may be shorter.
Dims equal_parts(int64_t extent, int64_t part);

}  // namespace onnxscope
