#include "onnxscope/base/units.h"

#include <fmt/format.h>

#include <cmath>
#include <initializer_list>

namespace onnxscope {
namespace {

std::string scaled_text(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; std::abs(value) >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
  const bool whole = unit == units.begin() && value == std::floor(value);
  return fmt::format("{}{}", whole ? fmt::format("{:.0f}", value) : number_text(value), *unit);
}

}  // namespace

std::string number_text(double value) {
  return fmt::format("{:.{}f}", value, std::abs(value) >= 99.95 ? 0 : std::abs(value) >= 9.995 ? 1 : 2);
}

std::string count_text(int64_t count) {
  return scaled_text(static_cast<double>(count), 1000, {"", " k", " M", " G", " T", " P", " E"});
}

std::string bytes_text(int64_t bytes) {
  return scaled_text(static_cast<double>(bytes), 1024, {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"});
}

std::string time_text(double microseconds) { return scaled_text(microseconds, 1000, {" µs", " ms", " s"}); }

std::string percent_text(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }

std::string digits_text(int64_t count) {
  std::string text = std::to_string(count);
  for (int at = static_cast<int>(text.size()) - 3; at > (count < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", digits_text(count), noun, count == 1 ? "" : "s");
}

}  // namespace onnxscope
