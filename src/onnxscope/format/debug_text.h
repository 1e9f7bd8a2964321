#pragma once

#include <string>

#include "onnxscope/format/message.h"

namespace onnxscope {

// Every field, as protobuf's text format shows it. For ONNX's own syntax, see text_printer.h.
std::string debug_text(const Message& message);

}  // namespace onnxscope
