#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"

namespace onnxscope::cli {
namespace {

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool takes_colour(int descriptor) {
  return isatty(descriptor) != 0 && environment_value("NO_COLOR").empty() && environment_value("TERM") != "dumb";
}

void print_message(std::string_view label, int colour, std::string_view message) {
  std::string text =
      takes_colour(STDERR_FILENO) ? fmt::format("\x1b[1;{}m{}:\x1b[0m ", colour, label) : fmt::format("{}: ", label);
  for (size_t end = 0; end != std::string_view::npos; message.remove_prefix(end + 1)) {
    end = message.find('\n');
    text += printable(message.substr(0, end)) + (end == std::string_view::npos ? "\n" : "\n  ");
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace

TerminalOptions terminal_options() {
  winsize size{};
  const int stated = std::atoi(std::string(environment_value("COLUMNS")).c_str());
  return {stated > 0                                     ? stated
          : ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col
                                                         : 0,
          takes_colour(STDOUT_FILENO)};
}

void print_result(std::string_view text) {
  while (!text.empty()) {
    check_interrupt();
    const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
    if (written < 0 && errno == EPIPE) return;
    if (written < 0 && errno != EINTR) fail_system("write to standard output");
    if (written > 0) text.remove_prefix(written);
  }
}

void print_warning(std::string_view message) { print_message("warning", 33, message); }

void print_error(std::string_view message) { print_message("error", 31, message); }

void ProgressLine::show(std::string_view text) {
  if (isatty(STDERR_FILENO) == 0 || (text.empty() && !shown_)) return;
  std::fputs(fmt::format("\r\x1b[K{}", printable(text)).c_str(), stderr);
  shown_ = !text.empty();
}

}  // namespace onnxscope::cli
