#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace onnxscope {

// Of ASCII letters, whatever the locale.
std::string lowercase(std::string_view text);
// With an underscore for each character that a name in a formula may not hold.
std::string identifier_from(std::string_view text);
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);
// "a, b, c and 4 more"
std::string list_of(std::span<const std::string> items, size_t most = 12);

}  // namespace onnxscope
