#include "cli/command.h"

#include <algorithm>
#include <cmath>

#include "onnxscope/base/error.h"
#include "onnxscope/base/numbers.h"
#include "onnxscope/base/text.h"

namespace onnxscope::cli {

Option reading(Option option) {
  option.file = FileUse::kRead;
  return option;
}

Option writing(Option option) {
  option.file = FileUse::kWritten;
  return option;
}

int64_t parse_integer(std::string_view text, int64_t least) {
  const std::optional<int64_t> number = parse_number<int64_t>(text);
  require(number >= least, "expected a whole number of {} or more, not '{}'", least, text);
  return *number;
}

double parse_seconds(std::string_view text) {
  const std::optional<double> seconds =
      parse_number<double>(text.ends_with('s') ? text.substr(0, text.size() - 1) : text);
  require(seconds > 0 && std::isfinite(*seconds), "expected a positive number of seconds, not '{}'", text);
  return *seconds;
}

double parse_fraction(std::string_view text) {
  const size_t sign = text.find('%');
  const std::vector<std::string_view> words = words_between(text.substr(0, sign), " +");
  const std::optional<double> number = words.size() == 1 ? parse_number<double>(words[0]) : std::nullopt;
  require(
      number >= 0 && std::isfinite(*number) && (sign == std::string_view::npos || sign == text.find_last_not_of(' ')),
      "'{}' is not a percentage, such as 5%", text);
  return sign == std::string_view::npos ? *number : *number / 100;
}

double parse_percentage(std::string_view text) {
  require(text.find('%') != std::string_view::npos, "'{}' is not a percentage, such as 5%", text);
  return parse_fraction(text);
}

std::vector<std::string_view> words_between(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (size_t start = 0; (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    start += words.emplace_back(text.substr(start, text.find_first_of(separators, start) - start)).size();
  }
  return words;
}

const std::string& one_of(const std::string& text, std::initializer_list<std::string_view> choices) {
  if (std::ranges::count(choices, text) > 0) return text;
  fail("'{}' is not one of {}", text, list_of(std::vector<std::string>(choices.begin(), choices.end())));
}

}  // namespace onnxscope::cli
