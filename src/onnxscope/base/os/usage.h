#pragma once

#include <cstdint>
#include <vector>

#include <map>
#include "onnxscope/base/os/counters.h"
#include "onnxscope/base/os/this_process.h"

namespace onnxscope {

// The clock of every time stamp: monotonic, in nanoseconds.
int64_t now_ns();

// What some threads used over some time.
struct Usage {
  int64_t cpu_time_ns = 0;
  int64_t page_faults = 0;
  int64_t context_switches = 0;
  Counts counts;
};

Usage operator+(const Usage& left, const Usage& right);

// Measures the calling thread from now on. Without `counters`, their status is kDisabled.
class ThreadMeter {
 public:
  explicit ThreadMeter(const CounterCalls* counters);
  Usage read() const;

 private:
  const CounterGroup* group_;
  Usage start_;
};

// Measures a process of this user from now on, with the threads that it starts meanwhile. It must still be running when
// it is read. The context switches of a thread that has ended by then are lost.
class ProcessMeter {
 public:
  explicit ProcessMeter(ProcessId process, const CounterCalls& counters = kInheritedPerfEvents);
  Usage read() const;

 private:
  struct Thread {
    CounterGroup group;
    Counts start;
  };

  ProcessId process_;
  std::vector<Thread> threads_;  // empty where the descriptors ran out
  std::map<ProcessId, int64_t> context_switches_;
  int64_t cpu_time_ns_, page_faults_;
};

}  // namespace onnxscope
