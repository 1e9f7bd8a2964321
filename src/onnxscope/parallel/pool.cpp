#include "onnxscope/parallel/pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include "onnxscope/base/os/cores.h"
#include "onnxscope/base/os/this_process.h"

namespace onnxscope::pool {
namespace {

// Long enough to bridge the serial steps between a model's loops, since waking a sleeper takes tens of microseconds.
constexpr std::chrono::microseconds kSpinTime{500};
constexpr int kSpinsPerYield = 256;

thread_local int worker_number = 0;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// A caller takes a worker from kIdle to kOffered, the worker goes on to kDone, and the caller puts it back.
enum class Phase { kIdle, kReserved, kOffered, kRunning, kDone };

class alignas(64) Worker {
 public:
  bool offer(const Task& task, int seat, Worker* teammate) {
    if (!advance(Phase::kIdle, Phase::kReserved)) return false;
    task_ = &task;
    seat_ = seat;
    teammate_ = teammate;
    announce(Phase::kOffered);
    return true;
  }

  // Withdraws the offer or waits for the task's end, and returns the team's next worker.
  Worker* release() {
    Worker* const teammate = teammate_;
    if (!advance(Phase::kOffered, Phase::kIdle)) {
      await(Phase::kDone);
      phase_.store(Phase::kIdle, std::memory_order_release);
    }
    return teammate;
  }

  [[noreturn]] void serve() {
    for (;;) {
      await(Phase::kOffered);
      if (!advance(Phase::kOffered, Phase::kRunning)) continue;
      (*task_)(seat_);
      announce(Phase::kDone);
    }
  }

 private:
  bool advance(Phase from, Phase to) { return phase_.compare_exchange_strong(from, to); }

  void announce(Phase phase) {
    phase_ = phase;
    if (sleepers_ == 0) return;
    { const std::lock_guard lock(mutex_); }  // a sleeper has now either seen the phase or begun to wait
    changed_.notify_all();
  }

  bool spin_for(Phase phase) const {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int spin = 0; spin < kSpinsPerYield; ++spin) {
        if (phase_.load(std::memory_order_acquire) == phase) return true;
        relax();
      }
      std::this_thread::yield();  // the awaited thread may need this very core
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
  }

  // Every waking is followed by a spin: an offer that was withdrawn meanwhile means that more are on their way.
  void await(Phase phase) {
    while (phase_.load(std::memory_order_acquire) != phase && !spin_for(phase)) {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      if (phase_ != phase) changed_.wait(lock);
      --sleepers_;
    }
  }

  std::atomic<Phase> phase_{Phase::kIdle};
  std::atomic<int> sleepers_{0};
  const Task* task_ = nullptr;
  Worker* teammate_ = nullptr;
  int seat_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

class Pool {
 public:
  int cores() const { return cores_; }

  void run(int threads, const Task& task) {
    if (size_.load(std::memory_order_acquire) < threads - 1) grow(threads - 1);
    const int size = size_.load(std::memory_order_acquire);
    Worker* team = nullptr;
    for (int index = 0, seat = 1; index < size && seat < threads; ++index) {
      if (!workers_[index]->offer(task, seat, team)) continue;
      team = workers_[index].get();
      ++seat;
    }
    task(0);
    while (team != nullptr) team = team->release();
  }

 private:
  void grow(int size) {
    const std::lock_guard lock(mutex_);
    for (int index = size_; index < size && !exhausted_; ++index) {
      workers_[index] = std::make_unique<Worker>();
      try {
        std::thread([worker = workers_[index].get(), index] {
          worker_number = index + 1;
          worker->serve();
        }).detach();
        size_ = index + 1;
      } catch (const std::system_error&) {
        exhausted_ = true;  // loops make do with the threads that there are
      }
    }
  }

  const int cores_ = std::min(usable_cores(), kMostThreads);
  std::array<std::unique_ptr<Worker>, kMostThreads - 1> workers_;
  std::atomic<int> size_{0};
  std::mutex mutex_;
  bool exhausted_ = false;
};

// Never destroyed, so that no exit waits for a worker. A forked child has none of the threads, and starts afresh.
std::atomic<Pool*> current_pool{nullptr};
[[maybe_unused]] const bool kPoolEndsAtFork = (after_fork_in_child([] { current_pool = nullptr; }), true);

Pool& the_pool() {
  Pool* existing = current_pool.load(std::memory_order_acquire);
  if (existing != nullptr) return *existing;
  auto fresh = std::make_unique<Pool>();
  return current_pool.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
}

}  // namespace

void run(int threads, Task task) { the_pool().run(std::min(threads, kMostThreads), task); }

int default_threads() { return the_pool().cores(); }

int current_worker() { return worker_number; }

}  // namespace onnxscope::pool
