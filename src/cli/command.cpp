#include "cli/command.h"

#include <algorithm>
#include <cmath>

#include "onnxscope/base/error.h"
#include "onnxscope/base/numbers.h"
#include "onnxscope/base/text.h"

namespace onnxscope::cli {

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

const std::string& one_of(const std::string& text, std::initializer_list<std::string_view> choices) {
  if (std::ranges::count(choices, text) > 0) return text;
  fail("'{}' is not one of {}", text, list_of(std::vector<std::string>(choices.begin(), choices.end())));
}

}  // namespace onnxscope::cli
