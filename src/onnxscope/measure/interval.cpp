#include "onnxscope/measure/interval.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

namespace onnxscope {

double critical_t(size_t freedom) {
  constexpr std::array kFirst = {12.71, 4.30, 3.18, 2.78, 2.57};
  return freedom <= kFirst.size() ? kFirst[freedom - 1] : 1.96 + 2.9 / static_cast<double>(freedom);
}

Interval trimmed_mean(std::vector<double> samples) {
  std::ranges::sort(samples);
  const size_t trimmed = samples.size() / 5;
  const std::span<const double> middle(samples.begin() + trimmed, samples.end() - trimmed);
  const auto mean_of = [](std::span<const double> values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  };
  if (middle.size() < 2) return {mean_of(middle)};
  const double low = middle.front(), high = middle.back();
  for (double& sample : samples) sample = std::clamp(sample, low, high);
  const double mean = mean_of(samples);
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  const auto kept = static_cast<double>(middle.size());
  return {mean_of(middle), critical_t(middle.size() - 1) * std::sqrt(squares / kept / (kept - 1))};
}

ChangeVerdict verdict_on_ratio(double low, double high) {
  constexpr double kNegligible = 0.05;
  if (low > 1) return ChangeVerdict::kWorse;
  if (high < 1) return ChangeVerdict::kBetter;
  return low > 1 - kNegligible && high < 1 + kNegligible ? ChangeVerdict::kSame : ChangeVerdict::kNoise;
}

}  // namespace onnxscope
