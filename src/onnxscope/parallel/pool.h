#pragma once

#include "onnxscope/base/function_ref.h"

// The process's one thread pool. Outside this room, use parallel_for.
namespace onnxscope::pool {

inline constexpr int kMostThreads = 1024;

// Must not throw. Seat 0 is the caller's.
using Task = FunctionRef<void(int seat)>;

// Runs `task` on this thread and offers it to at most `threads - 1` idle workers. An offer that has not been taken up
// when the caller's own call returns is withdrawn, so a task has to finish the work whoever joins it.
void run(int threads, Task task);

// usable_cores(), as it was when the pool was first needed.
int default_threads();

// 0 outside the pool; workers count from 1.
int current_worker();

}  // namespace onnxscope::pool
