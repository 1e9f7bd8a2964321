#include "onnxscope/base/bytes.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {
constexpr size_t kHugePage = size_t{2} << 20;
}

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

Buffer::Buffer(size_t size) : size_(size) {
  const bool huge = size >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kAlignment, std::max<size_t>(size, 1)) != 0) {
    fail(ErrorKind::kLimit, "out of memory while allocating {} bytes", size);
  }
  data_.reset(static_cast<std::byte*>(memory), [](std::byte* data) { std::free(data); });
  if (huge) advise_huge_pages(span());
}

void advise_huge_pages(std::span<std::byte> memory) {
#ifdef MADV_HUGEPAGE
  const size_t skipped = -reinterpret_cast<uintptr_t>(memory.data()) % kHugePage;
  if (memory.size() < skipped + kHugePage) return;
  madvise(memory.data() + skipped, (memory.size() - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace onnxscope
