#include "onnxscope/engines/onnxruntime/trace/event_repair.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "onnxscope/base/json_writer.h"
#include "onnxscope/base/unicode.h"
#include "onnxscope/engines/onnxruntime/trace/trace_text.h"

namespace onnxscope {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

// onnxruntime's own spacing, which no other writer of JSON has. Only in such text can a name be raw.
constexpr std::string_view kNativeStart = R"({"cat" : ")";
constexpr std::string_view kNativeNextEvent = "\n{\"cat\" : \"";
constexpr std::string_view kBeforeName = R"("name" :)";
constexpr std::string_view kAfterName = R"(","args" : {)";
constexpr std::string_view kBeforeParentName = R"("parent_name" : )";
constexpr std::string_view kAfterParentName = "_kernel_time\"";
constexpr std::string_view kLateVersionKey = R"("mem_bytes_in_use")";

// Releases up to 1.30 write names raw, and 1.32 escapes them. `dir\node` is valid either way: it is taken for raw
// unless another escape, or a key that only late releases write, speaks against that.
bool is_raw(std::string_view name, bool late_version) {
  bool doubtful_escape = false, sure_escape = false;
  for (size_t at = 0; at < name.size(); ++at) {
    if (name[at] == '"' || static_cast<uint8_t>(name[at]) < 0x20) return true;
    if (name[at] != '\\') continue;
    const std::string_view escape = name.substr(++at, 5);
    if (escape.empty()) return true;
    const bool unicode =
        escape.size() == 5 && escape[0] == 'u' && skip_over(escape.substr(1), "0123456789abcdefABCDEF").empty();
    if (unicode || escape[0] == '\\' || escape[0] == '"') {
      sure_escape = true;
    } else if (std::string_view("bfnrt/").find(escape[0]) != kNotFound) {
      doubtful_escape = true;
    } else {
      return true;
    }
  }
  return doubtful_escape && !sure_escape && !late_version;
}

class EventRepairer {
 public:
  EventRepairer(std::string_view text, std::string& json)
      : native_(text.starts_with(kNativeStart)),
        text_(native_ ? text.substr(0, text.find(kNativeNextEvent)) : text),
        json_(json) {}

  std::optional<RepairedEvent> run() {
    json_.clear();
    for (int64_t depth = 0; at_ < text_.size();) {
      const char next = text_[at_];
      if (next == '"') {
        if (!copy_raw_name()) copy_string();
        continue;
      }
      ++at_;
      if (next == '{' || next == '[') ++depth;
      if (next == '}' || next == ']') {
        --depth;
        json_.erase(json_.find_last_not_of(" \t\r\n,") + 1);
      }
      json_ += next;
      if (depth == 0) return RepairedEvent{at_, name_was_raw_};
    }
    return std::nullopt;
  }

 private:
  // Where the name that starts at the current quote ends, going by the fixed text around it.
  size_t end_of_name() {
    const std::string_view before = text_.substr(0, at_);
    if (before.ends_with(kBeforeName) && !std::exchange(name_seen_, true)) return text_.find(kAfterName, at_ + 1);
    if (!before.ends_with(kBeforeParentName) || std::exchange(parent_name_seen_, true)) return kNotFound;
    const size_t suffix = text_.find(kAfterParentName, at_ + 1);
    return suffix == kNotFound ? kNotFound : suffix + kAfterParentName.size() - 1;
  }

  bool copy_raw_name() {
    const size_t end = native_ ? end_of_name() : kNotFound;
    if (end == kNotFound) return false;
    const std::string_view name = text_.substr(at_ + 1, end - at_ - 1);
    if (!is_raw(name, text_.find(kLateVersionKey) != kNotFound)) return false;
    append_json_string(json_, name);
    at_ = end + 1;
    name_was_raw_ = true;
    return true;
  }

  void copy_string() {
    json_ += text_[at_++];
    while (at_ < text_.size()) {
      const char next = text_[at_];
      const Character character = first_character(text_.substr(at_));
      const size_t length = next == '\\' ? 2 : character.code ? character.bytes.size() : 0;
      if (length == 0) append_utf8(json_, static_cast<uint8_t>(next));
      json_ += text_.substr(at_, length);
      at_ += std::max<size_t>(length, 1);
      if (next == '"') return;
    }
  }

  bool native_;
  std::string_view text_;
  std::string& json_;
  size_t at_ = 0;
  bool name_seen_ = false, parent_name_seen_ = false, name_was_raw_ = false;
};

}  // namespace

std::optional<RepairedEvent> repair_event(std::string_view text, std::string& json) {
  return EventRepairer(text, json).run();
}

bool may_hold_raw_backslash(std::string_view events) {
  return events.starts_with(kNativeStart) && events.find('\\') != kNotFound;
}

}  // namespace onnxscope
