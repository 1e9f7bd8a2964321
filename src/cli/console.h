#pragma once

#include <string_view>

#include "onnxscope/render/render.h"

namespace onnxscope::cli {

// Standard output's width and whether it takes colour. COLUMNS and NO_COLOR are honoured.
TerminalOptions terminal_options();

// To standard error.
void print_warning(std::string_view message);
void print_error(std::string_view message);

// One line on standard error that is rewritten in place, and only on a terminal.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { show({}); }

  void show(std::string_view text);

 private:
  bool shown_ = false;
};

}  // namespace onnxscope::cli
