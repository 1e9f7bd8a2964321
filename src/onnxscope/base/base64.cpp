#include "onnxscope/base/base64.h"

#include <array>
#include <cstdint>

namespace onnxscope {
namespace {

constexpr std::string_view kBase64Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

constexpr auto kBase64Values = [] {
  std::array<int8_t, 256> values{};
  values.fill(-1);
  for (int8_t value = 0; value < 64; ++value) values[kBase64Digits[value]] = value;
  values['-'] = values['+'];
  values['_'] = values['/'];
  return values;
}();

}  // namespace

std::string to_base64(std::string_view bytes) {
  std::string text;
  text.reserve((bytes.size() + 2) / 3 * 4);
  unsigned pending = 0;
  int pending_bits = 0;
  for (const unsigned char byte : bytes) {
    pending = pending << 8 | byte;
    for (pending_bits += 8; pending_bits >= 6; pending_bits -= 6)
      text += kBase64Digits[pending >> (pending_bits - 6) & 63];
  }
  if (pending_bits > 0) text += kBase64Digits[pending << (6 - pending_bits) & 63];
  text.resize((text.size() + 3) / 4 * 4, '=');
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  text = text.substr(0, text.find_last_not_of('=') + 1);
  if (text.size() % 4 == 1) return std::nullopt;
  std::string bytes;
  bytes.reserve(text.size() * 3 / 4);
  unsigned pending = 0;
  int pending_bits = 0;
  for (const unsigned char digit : text) {
    if (kBase64Values[digit] < 0) return std::nullopt;
    pending = pending << 6 | kBase64Values[digit];
    pending_bits += 6;
    if (pending_bits < 8) continue;
    pending_bits -= 8;
    bytes += static_cast<char>(pending >> pending_bits);
  }
  return bytes;
}

}  // namespace onnxscope
