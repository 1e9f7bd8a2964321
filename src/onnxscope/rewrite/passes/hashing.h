#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

namespace onnxscope {

// For finding candidates, which are then compared in full.
class Hash {
 public:
  size_t value() const { return value_; }

  Hash& add(size_t number) {
    value_ = (value_ ^ number) * 0x9E3779B97F4A7C15;
    value_ ^= value_ >> 32;
    return *this;
  }
  Hash& add(std::string_view text) { return add(std::hash<std::string_view>{}(text)); }
  template <class Number>
  Hash& add_all(const std::vector<Number>& numbers) {
    return add(std::string_view(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)));
  }

 private:
  size_t value_ = 1;
};

}  // namespace onnxscope
