#pragma once

#include <algorithm>
#include <string_view>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/file.h"

namespace onnxscope {

// A trace file as UTF-8 text, whatever it was saved as.
class TraceText {
 public:
  // Throws unless the contents begin like a list of events.
  explicit TraceText(Bytes contents);

  // "-" is standard input.
  static TraceText open(const Path& path);

  // From the first event to the end of the file.
  std::string_view events() const { return events_; }

  // Whether the events stand alone in brackets, rather than inside an object or one to a line.
  bool is_bare_list() const { return bare_list_; }

  // Says that a part of events() will not be needed again, so that a large file never sits in memory whole.
  void release(std::string_view part) const;

 private:
  Bytes contents_;
  std::string_view events_;
  bool bare_list_ = false;
};

constexpr bool is_gzip(std::string_view contents) { return contents.starts_with("\x1f\x8b"); }

inline constexpr std::string_view kJsonSpace = " \t\r\n";

// `text` from its first character that is not among `skipped`.
constexpr std::string_view skip_over(std::string_view text, std::string_view skipped = kJsonSpace) {
  return text.substr(std::min(text.find_first_not_of(skipped), text.size()));
}

}  // namespace onnxscope
