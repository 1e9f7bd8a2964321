#include "cli/command.h"

#include <algorithm>

#include "onnxscope/base/error.h"
#include "onnxscope/base/numbers.h"
#include "onnxscope/base/text.h"

namespace onnxscope::cli {

int64_t parse_integer(std::string_view text, int64_t least) {
  const std::optional<int64_t> number = parse_number<int64_t>(text);
  require(number >= least, "expected a whole number of {} or more, not '{}'", least, text);
  return *number;
}

const std::string& one_of(const std::string& text, std::initializer_list<std::string_view> choices) {
  if (std::ranges::count(choices, text) > 0) return text;
  fail("'{}' is not one of {}", text, list_of(std::vector<std::string>(choices.begin(), choices.end())));
}

}  // namespace onnxscope::cli
