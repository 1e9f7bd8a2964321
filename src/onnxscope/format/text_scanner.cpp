#include "onnxscope/format/text_scanner.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "onnxscope/base/numbers.h"
#include "onnxscope/base/unicode.h"

namespace onnxscope {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) {
  return is_decimal_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::string_view leading_word(std::string_view text) {
  return text.substr(0, std::ranges::find_if_not(text, is_word_character) - text.begin());
}

std::string describe_token(std::string_view rest) {
  constexpr size_t kLongestQuote = 40;
  if (rest.empty()) return "the end of the text";
  if (const std::string_view word = leading_word(rest); !word.empty())
    return fmt::format("'{}'", word.substr(0, kLongestQuote));
  const auto first = static_cast<unsigned char>(rest.front());
  if (first > ' ' && first < 0x7f) return fmt::format("'{}'", rest.front());
  if (first < 0x80 || !first_character(rest).code) return fmt::format("the byte 0x{:02x}", first);
  return fmt::format("'{}', which is not ASCII and so belongs inside plain quotes", first_character(rest).bytes);
}

}  // namespace

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_decimal_digit(text.front()) && leading_word(text).size() == text.size();
}

TextScanner::TextScanner(std::string_view text) : text_(text) {
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
  require(!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"), "the text is in UTF-16: save it as UTF-8");
}

std::string_view TextScanner::rest() {
  while (position_ < text_.size()) {
    const char c = text_[position_];
    if (c == '#') {
      position_ = std::min(text_.find_first_of("\r\n", position_), text_.size());
    } else if (c == ' ' || (c >= '\t' && c <= '\r')) {
      ++position_;
    } else {
      break;
    }
  }
  return text_.substr(position_);
}

bool TextScanner::at_end() { return rest().empty(); }

char TextScanner::peek() { return at_end() ? '\0' : text_[position_]; }

bool TextScanner::accept(char symbol) {
  if (peek() != symbol) return false;
  ++position_;
  return true;
}

void TextScanner::expect(std::string_view symbols) {
  if (!rest().starts_with(symbols)) reject_token(fmt::format("'{}'", symbols));
  position_ += symbols.size();
}

std::string_view TextScanner::peek_identifier() { return is_decimal_digit(peek()) ? "" : leading_word(rest()); }

char TextScanner::peek_after_identifier() {
  TextScanner ahead = *this;
  ahead.identifier("a name");
  return ahead.peek();
}

std::string_view TextScanner::identifier(std::string_view expected) {
  const std::string_view word = peek_identifier();
  if (word.empty()) reject_token(expected);
  position_ += word.size();
  return word;
}

bool TextScanner::at_name() { return peek() == '"' || !peek_identifier().empty(); }

std::string TextScanner::name(std::string_view expected) {
  return peek() == '"' ? quoted() : std::string(identifier(expected));
}

std::string TextScanner::quoted() {
  if (peek() != '"') reject_token("a string in double quotes");
  std::string value;
  for (size_t at = position_ + 1; at < text_.size(); ++at) {
    if (text_[at] == '"') {
      position_ = at + 1;
      return value;
    }
    if (text_[at] == '\\' && at + 1 < text_.size()) ++at;  // it only takes away the next character's meaning
    value += text_[at];
  }
  reject("this string is never closed");
}

std::string_view TextScanner::peek_number() {
  const std::string_view text = rest();
  const size_t length = scan_number<double>(text).length;
  return length < text.size() && is_word_character(text[length]) ? "" : text.substr(0, length);
}

bool TextScanner::at_integer() {
  const std::string_view text = peek_number();
  return !text.empty() && text.find_first_not_of("-0123456789") == std::string_view::npos;
}

template <class T>
T TextScanner::number() {
  const std::string_view text = peek_number();
  if (text.empty()) reject_token(std::is_integral_v<T> ? "an integer" : "a number");
  if (std::is_integral_v<T> && !at_integer()) reject(fmt::format("expected an integer, found {}", text));
  const std::optional<T> value = parse_number<T>(text);
  if (!value) reject(fmt::format("{} is out of range", text));
  position_ += text.size();
  return *value;
}

template int32_t TextScanner::number();
template int64_t TextScanner::number();
template uint64_t TextScanner::number();
template float TextScanner::number();
template double TextScanner::number();

void TextScanner::reject(std::string_view cause, ErrorKind kind) {
  const std::string_view before = text_.substr(0, text_.size() - rest().size());
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto starts_character = [](char c) { return (c & 0xc0) != 0x80; };
  fail(kind, "line {}, column {}: {}", std::ranges::count(before, '\n') + 1,
       std::ranges::count_if(line, starts_character) + 1, cause);
}

void TextScanner::reject_token(std::string_view expected) {
  reject(fmt::format("expected {}, found {}", expected, describe_token(rest())));
}

}  // namespace onnxscope
