#include "onnxscope/base/os/usage.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/os/cores.h"

namespace onnxscope {
namespace {

int64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

Usage thread_faults_and_switches() {
  rusage used{};
#ifdef RUSAGE_THREAD  // other systems count them only for a whole process
  getrusage(RUSAGE_THREAD, &used);
#endif
  return {.page_faults = used.ru_minflt + used.ru_majflt, .context_switches = used.ru_nvcsw + used.ru_nivcsw};
}

int64_t process_cpu_time(pid_t process) {
#ifdef __linux__
  clockid_t clock{};
  errno = clock_getcpuclockid(process, &clock);
  if (errno != 0) fail_system(fmt::format("measure process {}", process));
  return read_clock(clock);
#else
  fail(ErrorKind::kSystem, "cannot measure process {}: that needs Linux", process);
#endif
}

Descriptor spare_descriptor() { return Descriptor(open("/", O_RDONLY | O_CLOEXEC)); }

int64_t process_page_faults(pid_t process) {
  const std::string stat = read_setting(fmt::format("/proc/{}/stat", process));
  const size_t name_end = stat.rfind(')');
  long long minor = 0, major = 0;
  if (name_end == std::string::npos ||
      std::sscanf(stat.c_str() + name_end, ") %*s %*s %*s %*s %*s %*s %*s %lld %*s %lld", &minor, &major) != 2) {
    fail(ErrorKind::kSystem, "cannot read the page faults of process {}", process);
  }
  return minor + major;
}

// Voluntary and involuntary ones.
int64_t thread_context_switches(pid_t process, pid_t thread) {
  constexpr std::string_view kKey = "voluntary_ctxt_switches:";
  const std::string status = read_setting(fmt::format("/proc/{}/task/{}/status", process, thread));
  int64_t switches = 0;
  for (size_t at = status.find(kKey); at != std::string::npos; at = status.find(kKey, at + 1)) {
    switches += std::strtoll(status.c_str() + at + kKey.size(), nullptr, 10);
  }
  return switches;
}

std::map<ProcessId, int64_t> context_switches_by_thread(pid_t process) {
  std::map<ProcessId, int64_t> switches;
  std::error_code error;
  for (const auto& task : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", process), error)) {
    const auto id = static_cast<pid_t>(std::strtol(task.path().filename().c_str(), nullptr, 10));
    switches[id] = thread_context_switches(process, id);
  }
  if (switches.empty()) fail(ErrorKind::kSystem, "cannot list the threads of process {} under /proc", process);
  return switches;
}

}  // namespace

int64_t now_ns() { return read_clock(CLOCK_MONOTONIC); }

Usage operator+(const Usage& left, const Usage& right) {
  return {left.cpu_time_ns + right.cpu_time_ns, left.page_faults + right.page_faults,
          left.context_switches + right.context_switches, left.counts + right.counts};
}

// The readings nest, with the counters innermost, so that they see the least of the measuring.
ThreadMeter::ThreadMeter(const CounterCalls* counters)
    : group_(counters != nullptr ? &CounterGroup::of_this_thread(*counters) : nullptr),
      start_(thread_faults_and_switches()) {
  start_.cpu_time_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
  if (group_ != nullptr) start_.counts = group_->read();
}

Usage ThreadMeter::read() const {
  const Counts counts = group_ != nullptr ? group_->since(start_.counts) : Counts{};
  const int64_t cpu_time_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
  const Usage end = thread_faults_and_switches();
  return {cpu_time_ns - start_.cpu_time_ns, end.page_faults - start_.page_faults,
          end.context_switches - start_.context_switches, counts};
}

ProcessMeter::ProcessMeter(pid_t process, const CounterCalls& counters)
    : process_(process), context_switches_(context_switches_by_thread(process)) {
  page_faults_ = process_page_faults(process);
  // The counters must leave descriptors for reading the other figures.
  const std::array reserve{spare_descriptor(), spare_descriptor()};
  for (const auto& [id, switches] : context_switches_) {
    threads_.push_back({CounterGroup(counters, id)});
    if (threads_.back().group.status() != CounterStatus::kOutOfDescriptors) continue;
    threads_.clear();
    break;
  }
  cpu_time_ns_ = process_cpu_time(process);
  for (Thread& thread : threads_) thread.start = thread.group.read();
}

Usage ProcessMeter::read() const {
  Usage usage{.cpu_time_ns = process_cpu_time(process_) - cpu_time_ns_,
              .page_faults = process_page_faults(process_) - page_faults_,
              .counts = {CounterStatus::kOutOfDescriptors}};
  for (const Thread& thread : threads_) {
    const Counts counts = thread.group.since(thread.start);
    usage.counts = &thread == &threads_.front() ? counts : usage.counts + counts;
  }
  for (const auto& [id, switches] : context_switches_by_thread(process_)) {
    const auto before = context_switches_.find(id);
    usage.context_switches += std::max<int64_t>(switches - (before != context_switches_.end() ? before->second : 0), 0);
  }
  return usage;
}

}  // namespace onnxscope
