#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "onnxscope/engines/onnxruntime/trace/run_index.h"
#include "onnxscope/trace/interner.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// The events of one or more files, sorted into kinds but not yet tied to one another. Threads are Timeline ids.
struct EventLog {
  using Id = Timeline::Id;

  struct Node {
    EventPlace place;
    Id kernel = Timeline::kNone, signature = Timeline::kNone, memory = Timeline::kNone;
    Timeline::PoolUse pool;
  };

  struct Fence {
    EventPlace place;
    bool before = false;
  };

  // What a device event says of the node that it worked for.
  enum class Link : uint8_t {
    kNothing,
    kPreviousNode,   // it was written right after that node's event
    kPreviousNamed,  // the latest execution of the named node
    kNextNamed,      // it names the fence before that node, so the node's own event is still to come
    kEnclosing,      // it began while that node ran
    kOccurrence,     // the node's name alone, on a clock of the device's own
  };

  struct Device {
    EventPlace place;
    Id label = Timeline::kNone, stream = Timeline::kNone, node_name = Timeline::kNone;  // among the labels
    Link link = Link::kNothing;
    bool is_copy = false;
  };

  // The parts that need no tying: phases, other spans, signatures, memory, threads and warnings. Its kernels are told
  // apart by all but their owners.
  Timeline timeline;
  Interner labels;
  std::deque<Node> nodes;
  std::deque<Fence> fences;
  std::vector<EventPlace> runs;
  std::vector<Device> devices;
  int64_t events = 0;
};

// Finds each node's run and owner, and each device event's node.
Timeline assemble_timeline(EventLog log);

}  // namespace onnxscope
