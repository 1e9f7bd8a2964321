#include "onnxscope/base/encoding.h"

#include <cstdint>

#include "onnxscope/base/unicode.h"

namespace onnxscope {
namespace {

// JSON begins with an ASCII character, so a zero byte gives UTF-16 away even without a byte-order mark.
bool is_big_endian_utf16(std::string_view text) {
  return text.starts_with("\xfe\xff") || (text.size() > 1 && text[0] == 0 && text[1] != 0);
}

bool is_utf16(std::string_view text) {
  return is_big_endian_utf16(text) || text.starts_with("\xff\xfe") || (text.size() > 1 && text[0] != 0 && text[1] == 0);
}

std::string from_utf16(std::string_view wide) {
  const size_t high = is_big_endian_utf16(wide) ? 0 : 1;
  const auto unit_at = [&](size_t at) -> char32_t {
    return at + 1 < wide.size() ? static_cast<uint8_t>(wide[at + high]) << 8 | static_cast<uint8_t>(wide[at + 1 - high])
                                : 0;
  };
  std::string text;
  text.reserve(wide.size() / 2);
  for (size_t at = 0; at + 1 < wide.size(); at += 2) {
    char32_t character = unit_at(at);
    if ((character & 0xFC00) == 0xD800 && (unit_at(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      character = 0x10000 + ((character & 0x3FF) << 10 | (unit_at(at) & 0x3FF));
    }
    append_utf8(text, character);
  }
  return text;
}

}  // namespace

Bytes as_utf8(const Bytes& contents) {
  const Bytes text = is_utf16(contents.text()) ? Bytes::from_string(from_utf16(contents.text())) : contents;
  const size_t mark = text.text().starts_with("\xef\xbb\xbf") ? 3 : 0;
  return text.slice(mark, text.size() - mark);
}

}  // namespace onnxscope
