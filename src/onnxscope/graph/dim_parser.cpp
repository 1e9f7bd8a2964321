#include <charconv>

#include "onnxscope/base/error.h"
#include "onnxscope/graph/dim.h"

namespace onnxscope {
namespace {

// Whatever cannot be read becomes unknown, which spreads to the result.
class DimParser {
 public:
  DimParser(std::string_view text, FunctionRef<std::optional<Dim>(std::string_view)> value_of)
      : rest_(text), value_of_(value_of) {}

  std::optional<Dim> whole() {
    const Dim dim = sum();
    skip_spaces();
    return rest_.empty() && !dim.is_unknown() ? std::optional(dim) : std::nullopt;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Dim sum() {
    for (Dim dim = term();;) {
      if (take("+")) {
        dim += term();
      } else if (take("-")) {
        dim = dim - term();
      } else {
        return dim;
      }
    }
  }

  Dim term() {
    for (Dim dim = factor();;) {
      if (take("*")) {
        dim *= factor();
      } else if (take("//") || take("/")) {
        dim = floor_div(dim, factor());
      } else {
        return dim;
      }
    }
  }

  Dim factor() {
    if (take("-")) return -factor();
    if (take("(") || take("floor(")) {
      const Dim dim = sum();
      return take(")") ? dim : Dim::unknown();
    }
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" +-*/()"));
    rest_.remove_prefix(word.size());
    if (word.empty()) return Dim::unknown();
    int64_t number = 0;
    const auto [end, problem] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (problem == std::errc{} && end == word.data() + word.size()) return number;
    return value_of_(word).value_or(Dim::unknown());
  }

  std::string_view rest_;
  FunctionRef<std::optional<Dim>(std::string_view)> value_of_;
};

}  // namespace

std::optional<Dim> parse_dim(std::string_view text, FunctionRef<std::optional<Dim>(std::string_view)> value_of) {
  constexpr size_t kLongest = 256;  // also bounds the recursion
  if (text.size() > kLongest) return std::nullopt;
  try {
    return DimParser(text, value_of).whole();
  } catch (const Error&) {
    return std::nullopt;  // "a/0" is just a name
  }
}

}  // namespace onnxscope
