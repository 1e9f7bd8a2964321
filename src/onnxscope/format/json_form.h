#pragma once

#include <string>
#include <string_view>

#include "onnxscope/format/message.h"

// Protobuf's mapping to JSON: 64-bit integers are strings, bytes are in base 64, and enums go by name.
namespace onnxscope {

std::string to_json_form(const Message& message);

// Into an empty message. Fields may also be named in camel case. Errors give the line, or the path to the field.
void parse_json_form(std::string_view json, Message& message);

bool opens_like_json(std::string_view text);  // with an object or a list

// Whether it is a model, rather than a trace, a report or other JSON.
bool looks_like_json_model(std::string_view text);

}  // namespace onnxscope
