#include "onnxscope/base/unicode.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cstdint>

namespace onnxscope {
namespace {

// The least character that needs each number of bytes.
constexpr std::array<char32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, 0x10000};

}  // namespace

size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t character = lead & (0x7F >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    character = character << 6 | (next & 0x3F);
  }
  const bool surrogate = character >= 0xD800 && character < 0xE000;
  return character < kLeastOfLength[length] || character > 0x10FFFF || surrogate ? 0 : length;
}

void append_utf8(std::string& out, char32_t character) {
  int rest = 0;
  while (rest < 3 && character >= kLeastOfLength[rest + 2]) ++rest;
  out += static_cast<char>(rest == 0 ? character : (0xFF80 >> rest) | character >> (6 * rest));
  while (rest-- > 0) out += static_cast<char>(0x80 | (character >> (6 * rest) & 0x3F));
}

std::string well_formed_utf8(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = utf8_length(text);
    if (length == 0) append_utf8(out, static_cast<uint8_t>(text[0]));
    out += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return out;
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  while (!text.empty()) {
    const auto byte = static_cast<uint8_t>(text[0]);
    const size_t length = utf8_length(text);
    if (length == 0 || byte < 0x20) {
      out += fmt::format("\\u{:04x}", byte);
    } else {
      if (byte == '"' || byte == '\\') out += '\\';
      out += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  out += '"';
}

}  // namespace onnxscope
