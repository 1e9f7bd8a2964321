#pragma once

#include <cstdint>

#include "onnxscope/graph/attributes.h"

namespace onnxscope {

struct DftAttributes {
  DftAttributes(const Attributes& attributes, int opset)
      : axis(attributes.integer("axis", opset < 20 ? 1 : -2)),
        inverse(attributes.flag("inverse")),
        onesided(attributes.flag("onesided")) {}

  // From half of a spectrum to a real signal.
  bool gives_real() const { return inverse && onesided; }

  int64_t axis;  // unless it is an input
  bool inverse, onesided;
};

}  // namespace onnxscope
