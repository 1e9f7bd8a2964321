#pragma once

#include <string_view>

namespace onnxscope {

// In a finding's remedy, this stands between the advice and the command that tests it.
inline constexpr std::string_view kBeforeTest = ". To test it: ";

}  // namespace onnxscope
