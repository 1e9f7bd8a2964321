#pragma once

#include "onnxscope/base/bytes.h"
#include "onnxscope/format/message.h"

namespace onnxscope {

// Merges what `bytes` encode into `message`. Payloads become views of `bytes`, and are not read. Errors give the
// offset.
void parse_message(const Bytes& bytes, Message& message);

}  // namespace onnxscope
