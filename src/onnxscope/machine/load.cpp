#include "onnxscope/machine/load.h"

#include <fmt/format.h>

#include "onnxscope/base/os/cores.h"
#include "onnxscope/base/units.h"

namespace onnxscope {

std::optional<std::string> sign_of_load(const Contention& contention, int threads) {
  constexpr double kLeastShare = 0.10, kLeastNs = 2e6;
  const auto matters = [&](double share) {
    return share > kLeastShare && share * static_cast<double>(contention.wall_ns) > kLeastNs;
  };
  if (matters(contention.queued) && threads <= usable_cores())
    return fmt::format("a thread waited for a core for {} of the time", percent_text(contention.queued));
  if (matters(contention.stolen))
    return fmt::format("the hypervisor took the cores away for {} of the time", percent_text(contention.stolen));
  return std::nullopt;
}

}  // namespace onnxscope
