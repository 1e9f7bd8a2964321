#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Loops that move bytes as fast as one core can, for the caller to time.
namespace onnxscope::simd {

// The instruction set that the kernels use on this machine, such as "AVX2".
std::string_view target_name();

// Sizes are multiples of this, and addresses of 64.
inline constexpr int64_t kBandwidthBlock = 1024;

void read_bytes(const std::byte* from, int64_t size);
// With prefetches into the second cache, which has room for more outstanding misses than the first.
void read_bytes_ahead(const std::byte* from, int64_t size);
void copy_bytes(const std::byte* from, int64_t size, std::byte* to);
// With stores that pass the caches by, and so need not read what they overwrite.
void stream_bytes(const std::byte* from, int64_t size, std::byte* to);

}  // namespace onnxscope::simd
