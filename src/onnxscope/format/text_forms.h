#pragma once

#include <string>
#include <string_view>

#include "onnxscope/format/file_kind.h"
#include "onnxscope/format/message.h"

// The formats that are not binary, behind one pair of functions.
namespace onnxscope {

void parse_text_form(ModelFormat format, std::string_view text, Message& empty);
std::string to_text_form(ModelFormat format, const Message& message);

}  // namespace onnxscope
