#pragma once

#include <string_view>

namespace onnxscope {

// What advice needs to know of the engine that ran a model. A remedy is empty where the engine has none of its own.
struct EngineHabits {
  bool converts_float16_inside_kernels = false;  // so that the conversions have no time of their own
  std::string_view against_reorders, to_fuse, to_dequantize_once, to_fix_sizes;
};

}  // namespace onnxscope
