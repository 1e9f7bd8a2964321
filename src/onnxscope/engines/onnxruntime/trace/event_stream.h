#pragma once

#include <memory>
#include <vector>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/base/warning.h"
#include "onnxscope/engines/onnxruntime/trace/trace_text.h"

namespace simdjson::dom {
class object;
}

namespace onnxscope {

// Takes what it needs from a stretch of consecutive events.
class EventBatch {
 public:
  virtual ~EventBatch() = default;

  // Called on any thread. The event lives only as long as the call.
  virtual void add(const simdjson::dom::object& event) = 0;

  // Called on the thread that streams, for one batch after another in the file's order.
  virtual void deliver() = 0;
};

// Parses the events in parallel, a few megabytes at a time. Returns what had to be mended or left out.
std::vector<Warning> stream_events(const TraceText& text, FunctionRef<std::unique_ptr<EventBatch>()> new_batch);

}  // namespace onnxscope
