#pragma once

#include <vector>

#include "onnxscope/ops/window.h"

namespace onnxscope {

// How many taps an average counts at each place of an output plane. What ceil_mode reaches beyond the padding never
// counts.
std::vector<double> average_divisors(const WindowAxes& axes, bool counts_padding);

}  // namespace onnxscope
