#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "onnxscope/engines/onnxruntime/trace/event_log.h"
#include "onnxscope/engines/onnxruntime/trace/trace_text.h"
#include "onnxscope/trace/interner.h"

namespace onnxscope {

// Reads trace files into one Timeline.
class EventCollector {
 public:
  // The file's events follow those of earlier files in time. Returns its warnings, and throws if it is not a trace.
  std::vector<Warning> add(const TraceText& text);

  // The Timeline's warnings begin with `warnings`.
  Timeline finish(std::vector<Warning> warnings) &&;

 private:
  class Batch;

  Timeline::Id thread_id(int64_t thread);
  int32_t count_helpers(std::span<const int64_t> worker_tasks);

  EventLog log_;
  Interner kernel_keys_, signature_keys_;
  std::unordered_map<int64_t, Timeline::Id> thread_ids_;
  std::vector<int64_t> worker_tasks_;
  Nanoseconds file_start_ = 0, latest_end_ = 0;

  // Of the current file:
  int64_t recognised_ = 0, untimed_ = 0;
  bool truncated_ = false;
};

}  // namespace onnxscope
