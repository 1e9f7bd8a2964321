#pragma once

#include <span>
#include <vector>

namespace onnxscope {

// Interpolates between neighbours, as NumPy does. `sorted` is ascending; without samples the result is 0.
double quantile(std::span<const double> sorted, double fraction);

double median(std::vector<double> samples);

// Neighbouring samples tend to be high or low together, so noise is judged by these: the medians of up to ten
// stretches.
inline constexpr size_t kMostBlocks = 10;
std::vector<double> block_medians(std::span<const double> samples);

// Every figure is 0 where there are no samples.
struct Summary {
  double min = 0, median = 0, mean = 0, p90 = 0, max = 0;
  double spread = 0;  // the interquartile range as a fraction of the median
};

Summary summarize(std::vector<double> samples);

}  // namespace onnxscope
