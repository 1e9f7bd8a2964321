#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/base/os/counters.h"
#include "onnxscope/base/os/fork.h"
#include "onnxscope/base/os/usage.h"

namespace onnxscope {

// One thread's part in a region.
struct WorkerShare {
  int worker = 0;              // the pool's workers count from 1; 0 is a thread that called the library
  int64_t start_delay_ns = 0;  // from the region's start until this thread began
  int64_t busy_time_ns = 0;    // from then until it found no more work
  int64_t iterations = 0;
  Usage usage;
};

// One call of parallel_for.
struct ParallelRegionEvent {
  std::source_location site;
  std::string_view label;
  int64_t region_id = 0;
  std::optional<int64_t> parent_region_id;
  int64_t run_id = 0;
  std::optional<int64_t> node;  // the id of the graph's node that was being computed
  int64_t total_iterations = 0;
  int64_t grain_size = 0;
  int requested_threads = 0;
  int admitted_threads = 0;  // those that the work was worth
  int64_t start_ns = 0;      // by now_ns()
  int64_t wall_time_ns = 0;
  std::vector<WorkerShare> workers;  // those that really ran a piece
  Usage usage;                       // their sum

  int observed_threads() const { return static_cast<int>(workers.size()); }

  // CPU time in the loop's body, over wall time times admitted threads. Spinning is not work.
  std::optional<double> cpu_utilization() const;

  // 1 - mean / longest busy time, over the admitted threads: 0 when they all worked equally long.
  std::optional<double> imbalance() const;
};

struct ParallelRegionReport {
  std::vector<ParallelRegionEvent> events;  // in the order in which they began
  int64_t dropped_events = 0;
  std::string counter_note;  // why counters are missing and what would enable them; empty when none is
};

// Bounded, and allocated once: when it is full, it counts what it drops. Any threads may share one.
class ParallelRegionCollector {
 public:
  explicit ParallelRegionCollector(int64_t capacity, bool hardware_counters = false,
                                   const CounterCalls& calls = kPerfEvents);

  int64_t capacity() const { return capacity_; }
  const CounterCalls* counters() const { return counters_; }  // null unless they were asked for

  // Leaves every Usage empty, which saves four system calls for each thread in a region. Call it before recording.
  void keep_to_wall_times() { reads_usage_ = false; }
  bool reads_usage() const { return reads_usage_; }

  // The regions that have ended.
  ParallelRegionReport report() const;

  // Throws while a region is being recorded.
  void clear();

  // For parallel_for. Between begin() and end() a record, and each of its shares, belongs to whoever fills it.
  struct Record {
    ParallelRegionEvent event;
    std::span<WorkerShare> shares;       // one for each admitted thread
    int generation = fork_generation();  // one that began in a parent process never ends
    bool ended = false;
  };
  Record* begin(int admitted_threads);  // null when there is no room
  void end(Record& record);

  int64_t next_run_id();

 private:
  int64_t capacity_;
  const CounterCalls* counters_;
  bool reads_usage_ = true;
  mutable ForkSafeMutex mutex_;
  std::vector<Record> records_;
  std::vector<WorkerShare> shares_;
  int64_t dropped_ = 0, regions_ = 0, runs_ = 0;
};

// What the loops that a thread starts are recorded as.
struct RegionContext {
  ParallelRegionCollector* collector = nullptr;
  int64_t run_id = 0;
  std::optional<int64_t> node;
  std::optional<int64_t> region_id;  // of the enclosing loop
};

// While it lives, the loops that this thread starts are recorded by `context`, which may change between them.
class RegionScope {
 public:
  explicit RegionScope(const RegionContext& context);
  ~RegionScope();
  RegionScope(const RegionScope&) = delete;
  RegionScope& operator=(const RegionScope&) = delete;

 private:
  const RegionContext* previous_;
};

}  // namespace onnxscope
