#pragma once

#include <cstdint>

// Each is set well above what real files need. docs/limits.md lists them.
namespace onnxscope::limits {

inline constexpr int kMessageDepth = 200;
inline constexpr int64_t kMessages = 32'000'000;
inline constexpr int64_t kStreamBytes = (int64_t{2} << 30) - 1;

inline constexpr int kFunctionDepth = 64;
inline constexpr int64_t kInlinedNodes = 4'000'000;

inline constexpr int64_t kRank = 64;
inline constexpr int64_t kFoldedElements = 4096;
inline constexpr int64_t kExpressionSize = 2048;

inline constexpr int64_t kDecompressedBytes = int64_t{8} << 30;
inline constexpr int64_t kKernelSamples = 100'000'000;

inline constexpr int64_t kTensorBytes = int64_t{64} << 30;

}  // namespace onnxscope::limits
