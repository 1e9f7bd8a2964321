#include "onnxscope/base/json_syntax.h"

#include <simdjson.h>

#include <algorithm>
#include <string>

#include "onnxscope/base/error.h"
#include "onnxscope/base/unicode.h"

namespace onnxscope {
namespace {

// Follows the brackets and commas, and leaves each string, number and word to simdjson.
class JsonSyntaxChecker {
 public:
  explicit JsonSyntaxChecker(std::string_view text) : text_(text) {}

  void check() {
    check_value(0);
    if (!peek().empty()) reject("the end of the file");
  }

 private:
  // A string that is never closed ends with its line.
  std::string_view peek() {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    const std::string_view rest = text_.substr(at_);
    if (!rest.starts_with('"')) return rest.substr(0, std::max<size_t>(rest.find_first_of("{}[],:\" \t\r\n"), 1));
    size_t end = 1;
    while (end < rest.size() && rest[end] != '"' && rest[end] != '\n') end += rest[end] == '\\' ? 2 : 1;
    return rest.substr(0, end + 1);
  }

  bool accept(std::string_view symbol) {
    const bool found = peek() == symbol;
    if (found) at_ += symbol.size();
    return found;
  }

  void check_value(size_t depth) {
    if (depth > simdjson::DEFAULT_MAX_DEPTH) reject("less nesting");
    const bool is_object = accept("{");
    if (!is_object && !accept("[")) return check_scalar("a value");
    const std::string_view closer = is_object ? "}" : "]";
    if (accept(closer)) return;
    do {
      if (is_object) check_name();
      check_value(depth + 1);
    } while (accept(","));
    if (!accept(closer)) reject(fmt::format("',' or '{}'", closer));
  }

  void check_name() {
    constexpr std::string_view kExpected = "a name in double quotes";
    if (!peek().starts_with('"')) reject(kExpected);
    check_scalar(kExpected);
    if (!accept(":")) reject("':'");
  }

  void check_scalar(std::string_view expected) {
    const std::string_view token = peek();
    if (parser_.parse(token.data(), token.size()).error() != simdjson::SUCCESS)
      reject(token.starts_with('"') ? "a closed string in UTF-8, with each backslash doubled" : expected);
    at_ += token.size();
  }

  [[noreturn]] void reject(std::string_view expected) {
    constexpr size_t kLongestQuote = 40;
    const std::string_view token = peek();
    const std::string quote = well_formed_utf8(token.substr(0, std::min(token.find_first_of("\r\n"), kLongestQuote)));
    const std::string_view before = text_.substr(0, at_), line = before.substr(before.rfind('\n') + 1);
    const auto starts_character = [](char c) { return (c & 0xc0) != 0x80; };
    fail("line {}, column {}: this is not valid JSON: expected {}, found {}", std::ranges::count(before, '\n') + 1,
         std::ranges::count_if(line, starts_character) + 1, expected,
         token.empty() ? "the end of the file" : fmt::format("'{}'", quote));
  }

  std::string_view text_;
  size_t at_ = 0;
  simdjson::dom::parser parser_;
};

}  // namespace

void check_json_syntax(std::string_view text) { JsonSyntaxChecker(text).check(); }

simdjson::dom::element parse_json(simdjson::dom::parser& parser, std::string_view text) {
  simdjson::dom::element root;
  if (const simdjson::error_code problem = parser.parse(text.data(), text.size()).get(root)) {
    check_json_syntax(text);
    fail("this cannot be read as JSON: {}", simdjson::error_message(problem));
  }
  return root;
}

}  // namespace onnxscope
