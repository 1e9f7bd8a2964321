#include "onnxscope/trace/coverage.h"

#include <algorithm>

namespace onnxscope {

Coverage::Coverage(std::vector<Stretch> stretches) {
  std::ranges::sort(stretches, {}, &Stretch::start);
  for (Stretch stretch : stretches) {
    if (!apart_.empty()) stretch.start = std::max(stretch.start, apart_.back().end);
    if (stretch.end <= stretch.start) continue;
    apart_.push_back(stretch);
    covered_before_.push_back(total() + stretch.end - stretch.start);
  }
}

Nanoseconds Coverage::until(Nanoseconds time) const {
  const auto next = std::ranges::upper_bound(apart_, time, {}, &Stretch::end);
  return covered_before_[next - apart_.begin()] +
         (next != apart_.end() ? std::max<Nanoseconds>(time - next->start, 0) : 0);
}

}  // namespace onnxscope
