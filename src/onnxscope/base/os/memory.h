#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace onnxscope {

// Uninitialised. A large block lies on huge pages. Throws where there is no memory left.
std::shared_ptr<std::byte> allocate_aligned(size_t size, size_t alignment);

// Asks for huge pages under memory that has not been touched yet, which makes filling it about three times faster.
void advise_huge_pages(std::span<std::byte> memory);

}  // namespace onnxscope
