#include "onnxscope/base/os/fork.h"

#include <pthread.h>

#include <atomic>
#include <thread>

namespace onnxscope {
namespace {

// Each side announces itself and then looks for the other, so at most one goes ahead. Forks have the right of way.
std::atomic<int> mutex_users{0}, pending_forks{0};
int forks_survived = 0;

void wait_for_zero(const std::atomic<int>& count) {
  while (count != 0) std::this_thread::yield();
}

void close_gate() {
  ++pending_forks;
  wait_for_zero(mutex_users);
}

void open_gate_in_parent() { --pending_forks; }

void open_gate_in_child() {
  mutex_users = 0;
  pending_forks = 0;
  ++forks_survived;
}

[[maybe_unused]] const int kGateRegistration = pthread_atfork(close_gate, open_gate_in_parent, open_gate_in_child);

}  // namespace

void ForkSafeMutex::lock() {
  for (++mutex_users; pending_forks != 0; ++mutex_users) {
    --mutex_users;
    wait_for_zero(pending_forks);
  }
  mutex_.lock();
}

void ForkSafeMutex::unlock() {
  mutex_.unlock();
  --mutex_users;
}

void before_fork(void (*prepare)()) { pthread_atfork(prepare, nullptr, nullptr); }

int fork_generation() { return forks_survived; }

}  // namespace onnxscope
