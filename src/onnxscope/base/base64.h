#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onnxscope {

std::string to_base64(std::string_view bytes);

// Takes the alphabet for URLs too, and needs no padding. Nothing where `text` holds any other character.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace onnxscope
