#pragma once

#include <cstdint>
#include <string_view>

#include "onnxscope/graph/attributes.h"
#include "onnxscope/graph/dim.h"

namespace onnxscope {

// How Pack and Unpack lay out codes: each group of them is one number in base `radix`, `width` bits wide.
struct CodePacking {
  explicit CodePacking(const Attributes& attributes);

  Dim words_for(const Dim& codes, DataType word) const;

  int64_t axis, radix, group = 1;
  int width = 0;
};

// One of GGUF's block formats, as DequantizePacked names it.
struct BlockFormat {
  static const BlockFormat& of(const Attributes& attributes);

  std::string_view name;  // without "gguf:"
  int elements, bytes;
};

}  // namespace onnxscope
