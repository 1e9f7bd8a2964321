#include "onnxscope/checker/problems.h"

#include <span>

namespace onnxscope {

bool Problems::attempt(std::string_view kind, FunctionRef<void()> check) {
  try {
    check();
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    add(kind, "{}", error.cause());
    return false;
  }
}

void Problems::within(FunctionRef<std::string()> place, FunctionRef<void()> check) {
  const size_t before = found_.size();
  check();
  if (found_.size() == before) return;
  const std::string outer = place();
  for (Problem& inner : std::span(found_).subspan(before))
    inner.place = inner.place.empty() ? outer : outer + " > " + inner.place;
}

void Problems::add_formatted(std::string_view kind, fmt::string_view format, fmt::format_args arguments) {
  found_.push_back({.kind = std::string(kind), .message = fmt::vformat(format, arguments)});
}

}  // namespace onnxscope
