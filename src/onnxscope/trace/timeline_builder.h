#pragma once

#include <string_view>
#include <vector>

#include "onnxscope/trace/interner.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// Fills a Timeline from an engine that calls its kernels from one thread. Times are on any one clock. Not thread-safe.
class TimelineBuilder {
 public:
  using Id = Timeline::Id;

  // Thread 0 is the caller, and the pool's workers follow it.
  explicit TimelineBuilder(int pool_threads);

  Id add_kernel(Timeline::Kernel kernel);
  // Holds for the kernel's executions that end from now on.
  void set_signature(Id kernel, Timeline::Signature signature);

  void begin_run(Nanoseconds time);
  // A run that ends while a kernel is open has failed.
  void end_run(Nanoseconds time);

  // A kernel that begins while another is open runs in that one's subgraph.
  void begin_kernel(Id kernel, Nanoseconds time);
  void end_kernel(Nanoseconds time, Timeline::PoolUse pool = {});

  // For the innermost open kernel.
  void add_worker_span(Id thread, std::string_view label, Nanoseconds start, Nanoseconds end);

  Timeline finish() &&;

 private:
  Id innermost() const { return open_.empty() ? Timeline::kNone : open_.back(); }

  Timeline timeline_;
  Interner labels_;
  std::vector<Id> open_;
};

}  // namespace onnxscope
