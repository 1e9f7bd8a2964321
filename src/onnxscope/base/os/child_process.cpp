#include "onnxscope/base/os/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif
#ifdef __APPLE__
#include <crt_externs.h>
#endif

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"

namespace onnxscope {
namespace {

constexpr int kInterruptPollMs = 100;
constexpr int kCannotExecute = 127;

// Between fork and exec, only async-signal-safe calls are allowed.
[[noreturn]] void become_child(char* const* arguments, char* const* environment, int channel, int log,
                               [[maybe_unused]] pid_t parent) {
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kCannotExecute);
#endif
  setpgid(0, 0);
  std::signal(SIGINT, SIG_IGN);
  // Either may already have one of the numbers that they are to get, if our own standard streams are closed.
  channel = fcntl(channel, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  log = fcntl(log, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  dup2(channel, STDIN_FILENO);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  execve(arguments[0], arguments, environment);
  _exit(kCannotExecute);
}

int kill_and_reap(pid_t child) {
  kill(-child, SIGKILL);
  kill(child, SIGKILL);  // in case it has no group yet
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

bool has_ended(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

bool connect_pair(std::array<int, 2>& ends) {
#ifdef SOCK_CLOEXEC
  return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
#else
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return false;
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return true;
#endif
}

char** own_environment() {
#ifdef __APPLE__
  return *_NSGetEnviron();  // a shared library cannot link to `environ` there
#else
  return environ;
#endif
}

std::vector<char*> environment_with(const std::vector<std::string>& defaults) {
  std::vector<char*> entries;
  for (char** entry = own_environment(); *entry != nullptr; ++entry) entries.push_back(*entry);
  for (const std::string& entry : defaults) {
    if (std::getenv(entry.substr(0, entry.find('=')).c_str()) == nullptr)
      entries.push_back(const_cast<char*>(entry.c_str()));
  }
  entries.push_back(nullptr);
  return entries;
}

bool is_executable(const Path& path) {
  std::error_code missing;
  return std::filesystem::is_regular_file(path, missing) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

ChildProcess::ChildProcess(const Path& program, const std::vector<std::string>& arguments, const Path& log,
                           const std::vector<std::string>& defaults) {
  std::vector<char*> words{const_cast<char*>(program.c_str())};
  for (const std::string& argument : arguments) words.push_back(const_cast<char*>(argument.c_str()));
  words.push_back(nullptr);
  const std::vector<char*> environment = environment_with(defaults);

  const Descriptor output(open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  std::array<int, 2> ends{};
  if (!output || !connect_pair(ends)) fail_system("start", program.native());
  channel_ = Descriptor(ends[0]);
  const Descriptor far_end(ends[1]);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) fail_system("start", program.native());
  if (id_ == 0) become_child(words.data(), environment.data(), far_end.get(), output.get(), parent);
}

ChildProcess::~ChildProcess() {
  if (id_ > 0) kill_and_reap(id_);
}

void ChildProcess::pause() { paused_ = id_ > 0 && kill(-id_, SIGSTOP) == 0; }

void ChildProcess::send(std::string_view line) {
  if (std::exchange(paused_, false)) kill(-id_, SIGCONT);
  const std::string text = fmt::format("{}\n", line);
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t count = ::send(channel_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    if (count > 0) rest.remove_prefix(count);
  }
}

std::optional<std::string> ChildProcess::receive() {
  while (received_.find('\n') == std::string::npos) {
    check_interrupt();
    pollfd waiting{channel_.get(), POLLIN, 0};
    if (poll(&waiting, 1, kInterruptPollMs) <= 0) continue;
    std::array<char, 1 << 14> block;
    const ssize_t count = read(channel_.get(), block.data(), block.size());
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    if (count > 0) received_.append(block.data(), count);
  }
  std::string line = received_.substr(0, received_.find('\n'));
  received_.erase(0, line.size() + 1);
  return line;
}

std::string ChildProcess::describe_end() {
  constexpr int kGraceMs = 2000, kStepMs = 5;
  for (int waited = 0; waited < kGraceMs && !has_ended(id_); waited += kStepMs) poll(nullptr, 0, kStepMs);
  const int status = kill_and_reap(std::exchange(id_, -1));
  if (WIFSIGNALED(status))
    return fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

std::optional<Path> find_program(const Path& name) {
  if (name.has_parent_path()) return is_executable(name) ? std::optional(name) : std::nullopt;
  for (std::string_view folders = environment_value("PATH"); !folders.empty();) {
    const std::string_view folder = folders.substr(0, folders.find(':'));
    if (!folder.empty() && is_executable(folder / name)) return folder / name;
    folders.remove_prefix(std::min(folder.size() + 1, folders.size()));
  }
  return std::nullopt;
}

}  // namespace onnxscope
