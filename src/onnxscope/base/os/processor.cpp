#include "onnxscope/base/os/processor.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <cstdlib>

#include "onnxscope/base/os/cores.h"

namespace onnxscope {

std::string processor_name() {
  const std::string text = read_setting("/proc/cpuinfo");
  const size_t colon = text.find(": ", text.find("model name"));
  if (colon != std::string::npos) return text.substr(colon + 2, text.find('\n', colon) - colon - 2);
  utsname system{};
  return uname(&system) == 0 ? system.machine : "unknown processor";
}

bool is_bare_metal() {
  const std::string text = read_setting("/proc/cpuinfo");
  return text.find("\nflags") != std::string::npos && text.find(" hypervisor") == std::string::npos;
}

std::vector<int64_t> cache_sizes() {
  std::vector<int64_t> sizes;
  for (int index = 0;; ++index) {
    const Path folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}", index);
    const int64_t kibibytes = std::strtoll(read_setting(folder / "size").c_str(), nullptr, 10);
    if (kibibytes <= 0) return sizes;
    if (!read_setting(folder / "type").starts_with("Instruction")) sizes.push_back(kibibytes * 1024);
  }
}

}  // namespace onnxscope
