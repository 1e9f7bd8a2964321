#pragma once

#include <memory>
#include <string_view>

#include "onnxscope/engines/choice.h"

namespace onnxscope {

inline constexpr std::string_view kOpenvino = "openvino";

// Each of its sessions has a child process. Null where it is not installed, unless it is `required`. Throws for
// options that it does not take.
std::shared_ptr<const Engine> find_openvino(const EngineWishes& wishes, bool required);

}  // namespace onnxscope
