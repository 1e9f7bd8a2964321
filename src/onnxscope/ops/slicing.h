#pragma once

#include <cstdint>

#include "onnxscope/graph/attributes.h"
#include "onnxscope/graph/dim.h"

namespace onnxscope {

// The index at which a Slice starts on an axis of size `extent`.
Dim slice_start(const Dim& start, int64_t step, const Dim& extent);

enum class PadMode { kConstant, kReflect, kEdge, kWrap };
inline PadMode pad_mode(const Attributes& attributes) {
  return static_cast<PadMode>(attributes.choice("mode", {"constant", "reflect", "edge", "wrap"}));
}
// The name that Pad's attribute has in this node.
inline std::string_view pads_attribute(const Attributes& attributes) {
  return attributes.has("paddings") ? "paddings" : "pads";
}

}  // namespace onnxscope
