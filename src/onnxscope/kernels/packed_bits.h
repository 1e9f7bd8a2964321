#pragma once

#include <cstddef>
#include <cstdint>

// Elements narrower than a byte. They lie end to end from the low bits up, and one may straddle two bytes.
namespace onnxscope {

inline unsigned packed_code(const std::byte* data, int width, int64_t index) {
  const std::byte* first = data + index * width / 8;
  const int shift = index * width % 8;
  auto window = std::to_integer<unsigned>(first[0]);
  if (shift + width > 8) window |= std::to_integer<unsigned>(first[1]) << 8;
  return window >> shift & ((1U << width) - 1);
}

// `count` is the number of elements: writing the last one clears the padding after it.
inline void set_packed_code(std::byte* data, int width, int64_t index, int64_t count, unsigned code) {
  std::byte* first = data + index * width / 8;
  const int shift = index * width % 8;
  const unsigned field = ((1U << width) - 1) << shift;
  const unsigned cleared = index + 1 == count ? ~0U << shift : field;
  const unsigned bits = code << shift & field;
  first[0] = (first[0] & ~static_cast<std::byte>(cleared)) | static_cast<std::byte>(bits);
  if (shift + width > 8) {
    first[1] = (first[1] & ~static_cast<std::byte>(cleared >> 8)) | static_cast<std::byte>(bits >> 8);
  }
}

}  // namespace onnxscope
