#include "onnxscope/base/os/cores.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <thread>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/os/descriptor.h"

namespace onnxscope {
namespace {

int affinity_cores() {
#ifdef __linux__
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof(mask), mask.data()) == 0) return CPU_COUNT_S(sizeof(mask), mask.data());
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

// `text` is "QUOTA PERIOD". No limit is written as "max" or as -1.
std::optional<int> parse_quota(const std::string& text) {
  char* rest = nullptr;
  const int64_t quota = std::strtoll(text.c_str(), &rest, 10);
  const int64_t period = std::strtoll(rest, nullptr, 10);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), std::numeric_limits<int>::max()));
}

std::optional<int> group_quota(const Path& folder, bool unified) {
  if (unified) return parse_quota(read_setting(folder / "cpu.max"));
  return parse_quota(read_setting(folder / "cpu.cfs_quota_us") + " " + read_setting(folder / "cpu.cfs_period_us"));
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

bool controls_cpu(std::string_view controllers) {
  while (!controllers.empty()) {
    if (take_until(controllers, ',') == "cpu") return true;
  }
  return false;
}

}  // namespace

std::string read_setting(const Path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> text{};
  const ssize_t size = file ? read(file.get(), text.data(), text.size()) : 0;
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

std::optional<int> cgroup_cores(std::string_view membership, const Path& root) {
  std::optional<int> tightest;
  while (!membership.empty()) {
    std::string_view line = take_until(membership, '\n');  // ID:CONTROLLERS:PATH
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    const bool unified = controllers.empty();
    if (!unified && !controls_cpu(controllers)) continue;
    for (Path group = Path(line).relative_path();; group = group.parent_path()) {
      const std::optional<int> quota = group_quota((unified ? root : root / "cpu") / group, unified);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (group.empty()) break;
    }
  }
  return tightest;
}

int usable_cores() {
  const int cores = std::max(1, affinity_cores());
  return std::min(cores, cgroup_cores(read_setting("/proc/self/cgroup"), "/sys/fs/cgroup").value_or(cores));
}

}  // namespace onnxscope
