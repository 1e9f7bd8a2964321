#pragma once

#include <cstdint>
#include <source_location>
#include <string_view>

#include "onnxscope/base/function_ref.h"

namespace onnxscope {

using LoopBody = FunctionRef<void(int64_t begin, int64_t end)>;

// Calls `body` on disjoint ranges that cover [0, iterations). `grain` is the least work that is worth a thread: every
// range starts at a multiple of it. A loop inside another runs inline. The first exception reaches the caller.
// `label` must be a literal.
void parallel_for(std::string_view label, int64_t iterations, int64_t grain, LoopBody body,
                  std::source_location site = std::source_location::current());

// The most threads that a parallel_for started here would use.
int available_threads();

// While it lives, loops that this thread starts use at most `threads` threads; 0 means every usable core.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads);
  ~ThreadLimit();
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;

 private:
  int previous_;
};

}  // namespace onnxscope
