#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace onnxscope {

// How many runs to make where the user does not say: as many as fit the time, within the bounds.
struct RunBudget {
  double microseconds;
  int64_t least, most;

  int64_t runs_of(double run_us) const {
    return std::clamp<int64_t>(std::llround(microseconds / std::max(run_us, 1.0)), least, most);
  }
};

}  // namespace onnxscope
