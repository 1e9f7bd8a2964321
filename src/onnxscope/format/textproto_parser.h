#pragma once

#include <string_view>

#include "onnxscope/format/message.h"

namespace onnxscope {

// Reads protobuf's text format, which debug_text writes, into an empty message. Errors give the line and column.
void parse_textproto(std::string_view text, Message& message);

// Whether it opens with one of a model's fields.
bool looks_like_textproto(std::string_view text);

}  // namespace onnxscope
