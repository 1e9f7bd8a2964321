#pragma once

#include <mutex>

// A forked child has only the thread that forked. Whatever another thread held at that moment, it holds for ever.
namespace onnxscope {

// For state that outlives a call. A fork waits until none of these is held, so the child finds each one free, and what
// it guards whole. So that this wait ends, a holder waits for nothing: it takes no other lock, starts no parallel loop
// and does not call check_interrupt, which may need Python's lock.
class ForkSafeMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

// `prepare` runs before every later fork, in the thread that forks.
void before_fork(void (*prepare)());

// Greater in a forked child than in its parent.
int fork_generation();

}  // namespace onnxscope
