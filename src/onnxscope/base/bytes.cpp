#include "onnxscope/base/bytes.h"

#include <algorithm>

#include "onnxscope/base/error.h"
#include "onnxscope/base/os/memory.h"

namespace onnxscope {

Bytes Bytes::copy_of(std::span<const std::byte> bytes) {
  const Buffer buffer(bytes.size());
  std::ranges::copy(bytes, buffer.data());
  return buffer.bytes();
}

Bytes Bytes::from_string(std::string text) {
  const auto owner = std::make_shared<const std::string>(std::move(text));
  return {owner, owner->data(), owner->size()};
}

Bytes Bytes::slice(size_t offset, size_t size) const {
  require(offset <= size_ && size <= size_ - offset, "{} bytes at offset {} do not fit in {} bytes", size, offset,
          size_);
  return {data_, data() + offset, size};
}

Buffer::Buffer(size_t size) : data_(allocate_aligned(size, kAlignment)), size_(size) {}

}  // namespace onnxscope
