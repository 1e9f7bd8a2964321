#include "onnxscope/base/encoding.h"

#include <iconv.h>

#include <cerrno>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {

// JSON begins with an ASCII character, so a zero byte gives UTF-16 away even without a byte-order mark.
bool is_big_endian_utf16(std::string_view text) {
  return text.starts_with("\xfe\xff") || (text.size() > 1 && text[0] == 0 && text[1] != 0);
}

bool is_utf16(std::string_view text) {
  return is_big_endian_utf16(text) || text.starts_with("\xff\xfe") || (text.size() > 1 && text[0] != 0 && text[1] == 0);
}

// A trace may stop in the middle of a character, and a name may hold half of a surrogate pair. Neither loses the rest.
std::string from_utf16(std::string_view wide) {
  constexpr std::string_view kReplacement = "\xef\xbf\xbd";
  const iconv_t opened = iconv_open("UTF-8", is_big_endian_utf16(wide) ? "UTF-16BE" : "UTF-16LE");
  if (reinterpret_cast<intptr_t>(opened) == -1) fail_system("convert UTF-16");
  const std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text(wide.size() / 2 * kReplacement.size(), '\0');
  char *in = const_cast<char*>(wide.data()), *out = text.data();
  size_t unread = wide.size(), room = text.size();
  while (iconv(converter.get(), &in, &unread, &out, &room) == static_cast<size_t>(-1) && errno == EILSEQ) {
    out += kReplacement.copy(out, room);
    room -= kReplacement.size();
    in += 2;
    unread -= 2;
  }
  text.resize(out - text.data());
  return text;
}

}  // namespace

Bytes as_utf8(const Bytes& contents) {
  const Bytes text = is_utf16(contents.text()) ? Bytes::from_string(from_utf16(contents.text())) : contents;
  const size_t mark = text.text().starts_with("\xef\xbb\xbf") ? 3 : 0;
  return text.slice(mark, text.size() - mark);
}

}  // namespace onnxscope
