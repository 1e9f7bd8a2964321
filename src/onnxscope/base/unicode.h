#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace onnxscope {

// The length of the well-formed UTF-8 character at the start of `text`, or 0 where there is none.
size_t utf8_length(std::string_view text);

void append_utf8(std::string& out, char32_t character);

// With each byte that is not UTF-8 read as Latin-1.
std::string well_formed_utf8(std::string_view text);

// `text` as a JSON string, with its quotes, and well formed in the same way.
void append_json_string(std::string& out, std::string_view text);

}  // namespace onnxscope
