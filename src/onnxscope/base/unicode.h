#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onnxscope {

struct Character {
  std::string_view bytes;
  std::optional<char32_t> code;  // none for a stray byte, which is not UTF-8
};

// `text` must not be empty.
Character first_character(std::string_view text);

// The columns that it takes on a terminal.
int width_of(const Character& character);

void append_utf8(std::string& out, char32_t character);

// With each byte that is not UTF-8 read as Latin-1.
std::string well_formed_utf8(std::string_view text);

}  // namespace onnxscope
