#include "onnxscope/format/textproto_parser.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <string>

#include "onnxscope/base/unicode.h"
#include "onnxscope/format/field_builder.h"
#include "onnxscope/format/text_scanner.h"

namespace onnxscope {
namespace {

// Takes up to `most` digits off `text`. Nothing where there are fewer than `least`.
std::optional<uint64_t> take_digits(std::string_view& text, int base, size_t least, size_t most) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + std::min(most, text.size()), value, base);
  const size_t length = end - text.data();
  if (error != std::errc() || length < least) return std::nullopt;
  text.remove_prefix(length);
  return value;
}

// `text` follows a backslash. Returns whether it starts with one of C's escapes.
bool take_escape(std::string_view& text, std::string& out) {
  constexpr std::string_view kLetters = "abfnrtv?\\'\"", kMeanings = "\a\b\f\n\r\t\v?\\'\"";
  std::optional<uint64_t> code = take_digits(text, 8, 1, 3);
  if (!code && !text.empty()) {
    const char letter = text.front();
    text.remove_prefix(1);
    if (letter == 'u' || letter == 'U') {
      const size_t digits = letter == 'u' ? 4 : 8;
      code = take_digits(text, 16, digits, digits);
      if (!code || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return false;
      append_utf8(out, static_cast<char32_t>(*code));
      return true;
    }
    if (letter == 'x' || letter == 'X') code = take_digits(text, 16, 1, 2);
    if (const size_t known = kLetters.find(letter); known != std::string_view::npos) code = kMeanings[known];
  }
  if (code && code <= 0xff) out += static_cast<char>(*code);
  return code && code <= 0xff;
}

// Integers may be hexadecimal or octal, and other numbers may end in an f.
std::string plain_number(std::string_view literal) {
  const std::string_view sign = literal.substr(0, literal.starts_with('-') ? 1 : 0);
  std::string_view digits = literal.substr(sign.size());
  if (digits.size() > 1 && digits[0] == '0') {
    const bool is_hexadecimal = digits[1] == 'x' || digits[1] == 'X';
    digits.remove_prefix(is_hexadecimal ? 2 : 1);
    const std::optional<uint64_t> value = take_digits(digits, is_hexadecimal ? 16 : 8, digits.size(), digits.size());
    if (value) return fmt::format("{}{}", sign, *value);
  }
  const bool has_suffix =
      literal.size() > 1 && std::tolower(literal.back()) == 'f' && std::isalpha(literal[literal.size() - 2]) == 0;
  return std::string(literal.substr(0, literal.size() - (has_suffix ? 1 : 0)));
}

class TextprotoParser {
 public:
  explicit TextprotoParser(std::string_view text) : scanner_(text) {}

  void parse(Message& message) {
    while (!scanner_.at_end()) parse_field(message, 1);
  }

 private:
  void parse_field(Message& message, int depth) {
    const Schema& schema = schema_of(message.kind());
    const std::string_view name = scanner_.peek_identifier();
    const Field* field = schema.find(name);
    if (field == nullptr && !name.empty()) scanner_.reject(fmt::format("{} has no field '{}'", schema.name, name));
    scanner_.identifier(depth == 1 ? "the name of a field" : "the name of a field, or the end of the message");
    if (!scanner_.accept(':') && FieldBuilder::what_it_takes(message, *field) != FieldBuilder::Takes::kMessage)
      scanner_.reject_token("':'");
    if (!field->repeated || !scanner_.accept('[')) {
      parse_value(message, *field, depth);
    } else if (!scanner_.accept(']')) {
      do parse_value(message, *field, depth);
      while (scanner_.accept(','));
      scanner_.expect("]");
    }
    if (!scanner_.accept(',')) scanner_.accept(';');
  }

  void parse_value(Message& message, const Field& field, int depth) {
    TextScanner start = scanner_;
    const auto build = [&](auto step) -> decltype(auto) {
      try {
        return step();
      } catch (const Error& error) {
        start.reject(error.cause(), error.kind());
      }
    };
    switch (FieldBuilder::what_it_takes(message, field)) {
      case FieldBuilder::Takes::kMessage:
        return parse_message_body(*build([&] { return &builder_.add_message(message, field, depth); }), depth + 1);
      case FieldBuilder::Takes::kString:
        return build(
            [&, value = parse_strings()]() mutable { FieldBuilder::add_string(message, field, std::move(value)); });
      case FieldBuilder::Takes::kNumber:
        return build([&, text = parse_literal()] { FieldBuilder::add_number(message, field, plain_number(text)); });
    }
  }

  void parse_message_body(Message& message, int depth) {
    const char closer = scanner_.accept('<') ? '>' : '}';
    if (closer == '}') scanner_.expect("{");
    while (!scanner_.accept(closer)) parse_field(message, depth);
  }

  std::string_view parse_literal() {
    const std::string_view rest = scanner_.rest();
    const auto belongs = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || c == '+';
    };
    const std::string_view literal = rest.substr(0, std::ranges::find_if_not(rest, belongs) - rest.begin());
    if (literal.empty()) scanner_.reject_token("a value");
    scanner_.skip(literal.size());
    return literal;
  }

  // Strings that follow each other are one.
  std::string parse_strings() {
    const auto at_quote = [&] { return scanner_.peek() == '"' || scanner_.peek() == '\''; };
    if (!at_quote()) scanner_.reject_token("a string in quotes");
    std::string value;
    while (at_quote()) {
      const std::string_view whole = scanner_.rest();
      std::string_view rest = whole.substr(1);
      while (!rest.starts_with(whole.front())) {
        if (rest.empty() || rest.front() == '\n') scanner_.reject("this string is not closed on its line");
        const char next = rest.front();
        rest.remove_prefix(1);
        if (next != '\\') {
          value += next;
        } else if (!take_escape(rest, value)) {
          scanner_.reject("this string has a backslash that starts no escape: write it twice");
        }
      }
      scanner_.skip(whole.size() - rest.size() + 1);
    }
    return value;
  }

  TextScanner scanner_;
  FieldBuilder builder_;
};

}  // namespace

void parse_textproto(std::string_view text, Message& message) { TextprotoParser(text).parse(message); }

bool looks_like_textproto(std::string_view text) {
  TextScanner scanner(text);
  if (schema_of(MessageKind::kModel).find(scanner.peek_identifier()) == nullptr) return false;
  return scanner.peek_after_identifier() == ':' || scanner.peek_after_identifier() == '{';
}

}  // namespace onnxscope
