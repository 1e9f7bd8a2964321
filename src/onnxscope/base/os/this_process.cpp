#include "onnxscope/base/os/this_process.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "onnxscope/base/interrupt.h"

namespace onnxscope {
namespace {
std::atomic<bool> stop_requested = false;
}

ProcessId this_process() { return getpid(); }

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Path own_executable() {
  std::error_code unknown;
  return std::filesystem::read_symlink("/proc/self/exe", unknown);
}

void after_fork_in_child(void (*reset)()) { pthread_atfork(nullptr, nullptr, reset); }

void catch_signals() {
  struct sigaction action {};
  action.sa_handler = [](int) { stop_requested = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited {};
    sigaction(signal, nullptr, &inherited);
    if (signal != SIGHUP || inherited.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);  // as under nohup
  }
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  set_interrupt_poll(stop_was_requested);
}

bool stop_was_requested() { return stop_requested; }

}  // namespace onnxscope
