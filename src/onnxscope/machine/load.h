#pragma once

#include <optional>
#include <string>

#include "onnxscope/base/os/contention.h"

namespace onnxscope {

// Says what shows that other work held up a measurement; nothing where it ran freely. More `threads` than there are
// cores wait for each other, which is no disturbance.
std::optional<std::string> sign_of_load(const Contention& contention, int threads);

}  // namespace onnxscope
