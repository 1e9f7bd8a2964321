#pragma once

#include <string_view>

namespace onnxscope {

// Throws, with the line and column, at the first place where `text` is not JSON. simdjson tells only that there is one.
void check_json_syntax(std::string_view text);

}  // namespace onnxscope
