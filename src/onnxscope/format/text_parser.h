#pragma once

#include <string_view>

#include "onnxscope/format/message.h"

namespace onnxscope {

// Fills an empty model, graph, function or node from ONNX's text syntax. Errors give the line and column.
void parse_text(std::string_view text, Message& message);

}  // namespace onnxscope
