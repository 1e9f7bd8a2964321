#include "onnxscope/base/statistics.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace onnxscope {

double quantile(std::span<const double> sorted, double fraction) {
  if (sorted.empty()) return 0;
  const double position = std::clamp(fraction, 0.0, 1.0) * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  const size_t above = std::min(below + 1, sorted.size() - 1);
  return sorted[below] + (sorted[above] - sorted[below]) * (position - static_cast<double>(below));
}

double median(std::vector<double> samples) { return summarize(std::move(samples)).median; }

std::vector<double> block_medians(std::span<const double> samples) {
  std::vector<double> medians(std::min(samples.size(), kMostBlocks));
  const auto start = [&](size_t block) { return samples.begin() + block * samples.size() / medians.size(); };
  for (size_t block = 0; block < medians.size(); ++block) medians[block] = median({start(block), start(block + 1)});
  return medians;
}

Summary summarize(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::sort(samples.begin(), samples.end());
  const double middle = quantile(samples, 0.5);
  return {.min = samples.front(),
          .median = middle,
          .mean = std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size()),
          .p90 = quantile(samples, 0.9),
          .max = samples.back(),
          .spread = middle > 0 ? (quantile(samples, 0.75) - quantile(samples, 0.25)) / middle : 0};
}

}  // namespace onnxscope
