#pragma once

#include <string_view>

namespace onnxscope {

enum class StandardStream { kOutput = 1, kError = 2 };

bool is_terminal(StandardStream stream);

// 0 where it is no terminal.
int terminal_columns(StandardStream stream);

// A reader that has gone away is no error.
void write_standard_output(std::string_view text);

}  // namespace onnxscope
