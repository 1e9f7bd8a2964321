#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "onnxscope/base/os/this_process.h"

namespace onnxscope {

// Uninitialised. A large block lies on huge pages. Throws where there is no memory left.
std::shared_ptr<std::byte> allocate_aligned(size_t size, size_t alignment);

// Asks for huge pages under memory that has not been touched yet, which makes filling it about three times faster.
void advise_huge_pages(std::span<std::byte> memory);

struct ResidentMemory {
  int64_t now = 0, peak = 0;  // in bytes
};

// Nothing where the system does not tell.
std::optional<ResidentMemory> resident_memory(ProcessId process);

// Of the whole machine.
int64_t installed_memory();

// Hands back what the allocator holds in reserve, so that later use of it shows as growth.
void release_free_memory();

}  // namespace onnxscope
