#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace onnxscope {

template <class T>
struct ScannedNumber {
  std::optional<T> value;  // none where there is no number, or one too large for T. One too small is zero
  size_t length = 0;       // of its text
};

// The number that `text` starts with, whatever the locale. T is float, double, or an integer of 32 or 64 bits.
template <class T>
ScannedNumber<T> scan_number(std::string_view text);

// Nothing unless all of `text` is that number.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  const ScannedNumber<T> number = scan_number<T>(text);
  return number.length == text.size() ? number.value : std::nullopt;
}

}  // namespace onnxscope
