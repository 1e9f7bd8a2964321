#include "onnxscope/base/os/memory.h"

#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "onnxscope/base/error.h"
#include "onnxscope/base/os/cores.h"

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

void advise_huge_pages([[maybe_unused]] std::span<std::byte> memory) {
#ifdef MADV_HUGEPAGE
  const size_t skipped = -reinterpret_cast<uintptr_t>(memory.data()) % kHugePage;
  if (memory.size() < skipped + kHugePage) return;
  madvise(memory.data() + skipped, (memory.size() - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

std::optional<ResidentMemory> resident_memory(ProcessId process) {
  const std::string status = read_setting(fmt::format("/proc/{}/status", process));
  const size_t now = status.find("VmRSS:"), peak = status.find("VmHWM:");
  if (now == std::string::npos || peak == std::string::npos) return std::nullopt;
  const auto bytes_at = [&](size_t key) {
    return 1024 * std::strtoll(&status[status.find(':', key) + 1], nullptr, 10);
  };
  return ResidentMemory{bytes_at(now), bytes_at(peak)};
}

int64_t installed_memory() { return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace onnxscope
