#include "onnxscope/base/unicode.h"

#include <utf8proc.h>

#include <array>
#include <cstdint>

namespace onnxscope {

Character first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return length > 0 ? Character{text.substr(0, length), code} : Character{text.substr(0, 1)};
}

int width_of(const Character& character) {
  return character.code ? utf8proc_charwidth(static_cast<utf8proc_int32_t>(*character.code)) : 1;
}

void append_utf8(std::string& out, char32_t character) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  out.append(bytes.begin(),
             bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(character), bytes.data()));
}

std::string well_formed_utf8(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto [bytes, code] = first_character(text);
    append_utf8(out, code.value_or(static_cast<uint8_t>(bytes[0])));
    text.remove_prefix(bytes.size());
  }
  return out;
}

}  // namespace onnxscope
