#include "onnxscope/engines/openvino/running_means.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace onnxscope {
namespace {

struct Stretch {
  size_t last_run;  // counted from 1
  double slope;
};

// The longest straight piece from the total after `done` runs. It ends at the limit that forces it to bend.
Stretch next_stretch(std::span<const int64_t> means_us, size_t done, double total) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Stretch flattest{done, -kInfinity}, steepest{done, kInfinity};
  for (size_t run = done + 1; run <= means_us.size(); ++run) {
    const auto count = static_cast<double>(run), steps = static_cast<double>(run - done);
    const double least = (count * static_cast<double>(means_us[run - 1]) - total) / steps;
    const double most = least + (count - 1) / steps;
    if (least > steepest.slope) return steepest;
    if (most < flattest.slope) return flattest;
    if (least >= flattest.slope) flattest = {run, least};
    if (most <= steepest.slope) steepest = {run, most};
  }
  return {means_us.size(), (flattest.slope + steepest.slope) / 2};
}

}  // namespace

std::vector<Nanoseconds> times_behind(std::span<const int64_t> means_us) {
  std::vector<Nanoseconds> times;
  for (double total = 0; times.size() < means_us.size();) {
    const auto [last_run, slope] = next_stretch(means_us, times.size(), total);
    total += slope * static_cast<double>(last_run - times.size());
    times.resize(last_run, std::llround(std::max(slope, 0.0) * 1000));
  }
  return times;
}

}  // namespace onnxscope
