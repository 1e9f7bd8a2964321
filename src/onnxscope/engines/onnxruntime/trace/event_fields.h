#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/engines/onnxruntime/trace/event_stream.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// The members of an event that a Timeline needs. The views live as long as the event.
struct EventFields {
  std::string_view category, name;
  int64_t thread = 0;
  std::optional<Nanoseconds> start, duration;  // absent where missing, negative or beyond any clock

  std::string_view op_type, provider, parent_name, stream;
  bool inside_parent = false;  // a plug-in provider recorded it while its node ran
  int64_t node_index = -1;
  std::optional<Timeline::Memory> memory;
  Timeline::PoolUse pool;             // without its workers, which follow from the next member
  std::vector<int64_t> worker_tasks;  // for each worker, since the pool began
  std::string signature;              // packed, and empty where the event has no shapes

  // Replaces every member, and keeps their storage.
  void read(const simdjson::dom::object& event);
};

Timeline::Signature unpack_signature(std::string_view packed);

}  // namespace onnxscope
