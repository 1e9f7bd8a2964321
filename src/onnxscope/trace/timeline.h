#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onnxscope/base/warning.h"
#include "onnxscope/trace/kernel_kind.h"

namespace onnxscope {

using Nanoseconds = int64_t;

constexpr double microseconds(Nanoseconds time) { return static_cast<double>(time) / 1000; }

// What an engine did, and when. Records refer to one another by their position in the vectors at the end, so that
// a name or a shape is stored once however often it occurs.
struct Timeline {
  using Id = int32_t;
  static constexpr Id kNone = -1;

  struct Operand {
    std::string dtype;  // as the engine spells it: "float", "int64"
    std::vector<int64_t> shape;

    bool operator==(const Operand&) const = default;
  };

  // These lists are not positional: an engine may omit absent inputs, non-tensors and pre-packed weights.
  struct Signature {
    std::vector<Operand> inputs, outputs;

    bool operator==(const Signature&) const = default;
  };

  // Identified by its owner, index, operator and name together: none of them is unique alone.
  struct Kernel {
    std::string name, op_type, provider;
    Id owner = kNone;            // the Loop, If or Scan kernel whose subgraph holds this one
    int64_t index = -1;          // its slot in the engine's graph, where known
    Id signature = kNone;        // that of its last execution
    std::vector<int64_t> nodes;  // the original nodes that it computes; only the built-in runtime knows them
    DeviceKind device = DeviceKind::kCpu;
    bool only_launches = false;  // it queues its work, and returns before that is done
    Conversion conversion = Conversion::kNone;
    std::string implementation;  // the engine's name for the code that it chose, where it tells
    std::string dtype;           // that it computes in, as name_of spells it, where the engine tells
  };

  struct PoolUse {
    int32_t loops = 0;     // parallel loops started; 0 means that the kernel ran on one thread
    int32_t workers = 0;   // other threads that took part
    Nanoseconds wait = 0;  // the calling thread's wait for them
  };

  // In bytes, after a kernel ended. The allocator is shared, so concurrent runs mix.
  struct Memory {
    int64_t in_use = 0, peak = 0, held = 0;
  };

  struct Execution {
    Id kernel = kNone;
    Id run = kNone;
    Id parent = kNone;  // the execution of the kernel's owner
    Id signature = kNone;
    Id memory = kNone;
    Id thread = 0;
    Nanoseconds start = 0;
    Nanoseconds total = 0;
    Nanoseconds own = 0;  // total, less the executions inside it
    PoolUse pool;
  };

  enum class Outcome : uint8_t {
    kCompleted,
    kFailed,      // a kernel raised an error
    kUnfinished,  // the trace ends inside it
  };

  struct Run {
    Id thread = 0;
    Nanoseconds start = 0, duration = 0;
    Outcome outcome = Outcome::kCompleted;
  };

  // A step of the session's start-up: "model_loading_uri", "session_initialization".
  struct Phase {
    std::string name;
    Id thread = 0;
    Nanoseconds start = 0, duration = 0;
  };

  // A stretch of work on a worker thread or a device stream, or an event that a provider added.
  struct Span {
    Id label = kNone;
    Id lane = 0;           // a worker's thread, or the label of a device's stream
    Id execution = kNone;  // on whose behalf
    Nanoseconds start = 0, duration = 0;
    bool is_copy = false;  // of a device's memory
  };

  std::vector<Kernel> kernels;        // owners before the kernels that they hold, otherwise in order of first execution
  std::vector<Execution> executions;  // by start, parents first
  std::vector<Run> runs;              // by start
  std::vector<Phase> phases;
  std::vector<Span> worker_spans, device_spans, other_spans;

  std::vector<Signature> signatures;
  std::vector<Memory> memory;
  std::vector<std::string> labels;
  std::vector<int64_t> threads;  // the engine's number for each

  std::optional<int> pool_threads;    // the intra-op pool's size, the caller included, where the engine tells
  Nanoseconds shortest_reliable = 0;  // below this, an execution's time is largely the profiler's own
  std::vector<Warning> warnings;
  bool lists_all_operands = false;  // its signatures omit nothing, so no kernel moves more than they hold
};

// "float[1x3x224x224], int64[2]"
std::string describe(const std::vector<Timeline::Operand>& operands);

}  // namespace onnxscope
