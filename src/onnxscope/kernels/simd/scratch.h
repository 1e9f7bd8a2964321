#pragma once

#include <cstdint>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/base/limits.h"

namespace onnxscope::simd {

inline constexpr int64_t kWidestVector = 16;  // in lanes of 32 bits
// Vector code may read and write this many bytes past the end of a Scratch.
inline constexpr int64_t kOverrunBytes = 256;

// Working memory that only grows. Declared `thread_local`, it lets a steady run allocate nothing.
class Scratch {
 public:
  // Uninitialised, and valid until the next call.
  template <class T>
  T* get(int64_t count) {
    const int64_t size = checked_add(checked_mul(count, sizeof(T)), kOverrunBytes);
    if (size > buffer_.size()) {
      if (size > limits::kTensorBytes) fail(ErrorKind::kLimit, "a kernel needs {} bytes of working memory", size);
      buffer_ = {};
      buffer_ = Buffer(size);
    }
    return buffer_.as<T>();
  }

 private:
  Buffer buffer_;
};

}  // namespace onnxscope::simd
