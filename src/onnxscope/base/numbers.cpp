#include "onnxscope/base/numbers.h"

#include <fast_float/fast_float.h>

#include <charconv>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace onnxscope {

template <class T>
ScannedNumber<T> scan_number(std::string_view text) {
  T value{};
  if constexpr (std::is_integral_v<T>) {
    const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
    return {problem == std::errc() ? std::optional(value) : std::nullopt, static_cast<size_t>(end - text.data())};
  } else {
    // fast_float's releases differ in what they call out of range, but all of them give the rounded value.
    text = text.substr(0, fast_float::from_chars(text.data(), text.data() + text.size(), value).ptr - text.data());
    const bool overflowed = std::isinf(value) && text.find_first_of("iI") == std::string_view::npos;
    return {text.empty() || overflowed ? std::nullopt : std::optional(value), text.size()};
  }
}

template ScannedNumber<float> scan_number(std::string_view text);
template ScannedNumber<double> scan_number(std::string_view text);
template ScannedNumber<int32_t> scan_number(std::string_view text);
template ScannedNumber<int64_t> scan_number(std::string_view text);
template ScannedNumber<uint64_t> scan_number(std::string_view text);

}  // namespace onnxscope
