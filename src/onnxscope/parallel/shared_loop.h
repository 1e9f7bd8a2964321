#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <exception>

#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {

// Deals a loop's iterations out to threads. Each starts on a share of its own, so that consecutive loops find their
// data in the same core's cache, takes ever smaller pieces of it, and then helps with the others' shares.
class SharedLoop {
 public:
  SharedLoop(int64_t iterations, int64_t grain, int threads);

  // Runs pieces until none is left. After an exception, no further piece is started.
  void work(int seat, LoopBody body) noexcept;

  // Once every thread has left work().
  void rethrow() const;

 private:
  static constexpr int kMostShares = 32;

  struct alignas(64) Share {
    int64_t next, end;  // in grains
  };

  void drain(Share& share, LoopBody body);

  int64_t iterations_, grain_;
  int share_count_, pieces_;
  std::atomic<bool> failed_{false};
  std::exception_ptr failure_;
  std::array<Share, kMostShares> shares_;
};

}  // namespace onnxscope
