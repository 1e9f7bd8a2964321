#pragma once

#include <vector>

#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// The moments that any of some stretches of time cover, each counted once.
class Coverage {
 public:
  struct Stretch {
    Nanoseconds start = 0, end = 0;
  };

  explicit Coverage(std::vector<Stretch> stretches = {});

  Nanoseconds total() const { return covered_before_.back(); }
  Nanoseconds within(Stretch stretch) const { return until(stretch.end) - until(stretch.start); }

 private:
  Nanoseconds until(Nanoseconds time) const;

  std::vector<Stretch> apart_;                  // in order
  std::vector<Nanoseconds> covered_before_{0};  // each of those, and then in all
};

}  // namespace onnxscope
