#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnxscope/base/file.h"

namespace onnxscope {

struct OnnxruntimeOptions {
  Path python;
  std::string provider;   // "CUDAExecutionProvider", or just "cuda"; several with commas, the preferred first
  std::string opt_level;  // "disable", "basic", "extended" or "all"
  std::map<std::string, std::string> provider_options, session_options;
  std::vector<Path> custom_op_libraries;
  Path save_trace, save_optimized;

  bool operator==(const OnnxruntimeOptions&) const = default;
};

}  // namespace onnxscope
