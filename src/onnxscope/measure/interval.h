#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "onnxscope/report/words.h"

namespace onnxscope {

struct Interval {
  double centre = 0;
  std::optional<double> margin;  // half of its width at 95%; unknown from a single sample
};

// Student's t for a two-sided 95% interval.
double critical_t(size_t freedom);

// The mean of the middle three fifths, with Tukey and McLaughlin's interval: a few disturbed samples widen it no more
// than they move a median. There must be a sample.
Interval trimmed_mean(std::vector<double> samples);

// Of a time that lies between `low` and `high` times another.
ChangeVerdict verdict_on_ratio(double low, double high);

}  // namespace onnxscope
