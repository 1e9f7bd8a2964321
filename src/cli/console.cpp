#include "cli/console.h"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>

#include "onnxscope/base/os/terminal.h"
#include "onnxscope/base/os/this_process.h"

namespace onnxscope::cli {
namespace {

bool takes_colour(StandardStream stream) {
  return is_terminal(stream) && environment_value("NO_COLOR").empty() && environment_value("TERM") != "dumb";
}

void print_message(std::string_view label, int colour, std::string_view message) {
  std::string text = takes_colour(StandardStream::kError) ? fmt::format("\x1b[1;{}m{}:\x1b[0m ", colour, label)
                                                          : fmt::format("{}: ", label);
  for (size_t end = 0; end != std::string_view::npos; message.remove_prefix(end + 1)) {
    end = message.find('\n');
    text += printable(message.substr(0, end)) + (end == std::string_view::npos ? "\n" : "\n  ");
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace

TerminalOptions terminal_options() {
  const int stated = std::atoi(std::string(environment_value("COLUMNS")).c_str());
  return {stated > 0 ? stated : terminal_columns(StandardStream::kOutput), takes_colour(StandardStream::kOutput)};
}

void print_warning(std::string_view message) { print_message("warning", 33, message); }

void print_error(std::string_view message) { print_message("error", 31, message); }

void ProgressLine::show(std::string_view text) {
  if (!is_terminal(StandardStream::kError) || (text.empty() && !shown_)) return;
  std::fputs(fmt::format("\r\x1b[K{}", printable(text)).c_str(), stderr);
  shown_ = !text.empty();
}

}  // namespace onnxscope::cli
