#pragma once

#include <memory>
#include <string_view>

#include "onnxscope/engines/engine.h"

namespace onnxscope {

inline constexpr std::string_view kBuiltin = "builtin";

// Its sessions run in this process, so that they can use the caller's own kernels.
std::shared_ptr<const Engine> builtin_engine();

}  // namespace onnxscope
