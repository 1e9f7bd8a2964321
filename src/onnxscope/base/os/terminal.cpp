#include "onnxscope/base/os/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>

#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"

namespace onnxscope {

bool is_terminal(StandardStream stream) { return isatty(static_cast<int>(stream)) != 0; }

int terminal_columns(StandardStream stream) {
  winsize size{};
  return ioctl(static_cast<int>(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void write_standard_output(std::string_view text) {
  while (!text.empty()) {
    check_interrupt();
    const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
    if (written < 0 && errno == EPIPE) return;
    if (written < 0 && errno != EINTR) fail_system("write to standard output");
    if (written > 0) text.remove_prefix(written);
  }
}

}  // namespace onnxscope
