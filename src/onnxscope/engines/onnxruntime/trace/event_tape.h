#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/base/file.h"
#include "onnxscope/base/function_ref.h"
#include "onnxscope/base/warning.h"
#include "onnxscope/trace/interner.h"

namespace onnxscope {

// Consecutive events with all that they hold, as flat records: each argument becomes a member `args_KEY`, and a node's
// name is added as `op_name`. A value is one token. A container's token gives its size, and its contents follow it;
// an object's are keys and values in turn.
struct EventTape {
  enum class Kind : uint8_t { kNull, kBool, kInteger, kUnsigned, kReal, kText, kList, kObject };

  struct Token {
    Kind kind = Kind::kNull;
    int64_t value = 0;  // a number's bits, a text's number among `texts`, or a size
  };

  std::vector<Token> tokens;  // one object for each event
  Interner texts;
};

// Hands over the file's events in order, on the calling thread. The arguments in `left_out` are skipped.
std::vector<Warning> read_event_tapes(const Path& file, std::span<const std::string> left_out,
                                      FunctionRef<void(const EventTape&)> receive);

}  // namespace onnxscope
