#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "onnxscope/base/file.h"

namespace onnxscope {

// The cores that this process may really use, by its affinity and its cgroup's quota.
int usable_cores();

// The tightest CPU quota, in whole cores, on the groups that `membership` (the text of /proc/self/cgroup) names and on
// their ancestors. `root` is where the groups are mounted.
std::optional<int> cgroup_cores(std::string_view membership, const Path& root);

// A small file under /proc or /sys; empty where it cannot be read.
std::string read_setting(const Path& path);

}  // namespace onnxscope
