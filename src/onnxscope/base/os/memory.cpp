#include "onnxscope/base/os/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {
constexpr size_t kHugePage = size_t{2} << 20;
}

std::shared_ptr<std::byte> allocate_aligned(size_t size, size_t alignment) {
  const bool huge = size >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : alignment, std::max<size_t>(size, 1)) != 0) {
    fail(ErrorKind::kLimit, "out of memory while allocating {} bytes", size);
  }
  if (huge) advise_huge_pages({static_cast<std::byte*>(memory), size});
  return {static_cast<std::byte*>(memory), [](std::byte* data) { std::free(data); }};
}

void advise_huge_pages(std::span<std::byte> memory) {
#ifdef MADV_HUGEPAGE
  const size_t skipped = -reinterpret_cast<uintptr_t>(memory.data()) % kHugePage;
  if (memory.size() < skipped + kHugePage) return;
  madvise(memory.data() + skipped, (memory.size() - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace onnxscope
