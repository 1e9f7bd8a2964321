#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace onnxscope {

struct RepairedEvent {
  size_t length = 0;  // of the original text
  bool name_was_raw = false;
};

// Copies the event at the start of `text` to `json`, mending what onnxruntime is known to write wrongly: names without
// escapes, bytes that are not UTF-8, and trailing commas. Returns nothing where the event does not close.
std::optional<RepairedEvent> repair_event(std::string_view text, std::string& json);

// Whether `events`, though perhaps valid JSON, may hold a backslash that is a name's own and no escape.
bool may_hold_raw_backslash(std::string_view events);

}  // namespace onnxscope
