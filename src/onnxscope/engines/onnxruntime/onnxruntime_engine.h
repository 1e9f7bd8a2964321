#pragma once

#include <memory>
#include <string_view>

#include "onnxscope/engines/choice.h"

namespace onnxscope {

inline constexpr std::string_view kOnnxruntime = "onnxruntime";

// Each of its sessions has a child process. Null where it is not installed, unless it is `required`.
std::shared_ptr<const Engine> find_onnxruntime(const EngineWishes& wishes, bool required);

}  // namespace onnxscope
