#include "onnxscope/advice/tuning/float_layers.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace onnxscope {

FloatLayers::FloatLayers(std::vector<LayerCost> layers, double error, double allowed_error)
    : layers_(std::move(layers)),
      squares_from_(layers_.size() + 1),
      saved_from_(layers_.size() + 1),
      allowed_error_(allowed_error),
      failed_{0, error},
      passed_{layers_.size(), 0} {
  // One that seems to save nothing may yet spare conversions around it.
  constexpr double kLeastOfMean = 0.1;
  double all_us = 0;
  for (const LayerCost& layer : layers_) all_us += std::max(layer.saved_us, 0.0);
  for (LayerCost& layer : layers_)
    layer.saved_us = std::max({layer.saved_us, kLeastOfMean * all_us / static_cast<double>(layers_.size()), 1e-3});
  std::ranges::stable_sort(layers_, std::greater(),
                           [](const LayerCost& layer) { return layer.error * layer.error / layer.saved_us; });
  for (size_t i = layers_.size(); i-- > 0;) {
    squares_from_[i] = squares_from_[i + 1] + layers_[i].error * layers_[i].error;
    saved_from_[i] = saved_from_[i + 1] + layers_[i].saved_us;
  }
}

std::optional<size_t> FloatLayers::next() const {
  constexpr double kAim = 0.92, kWorthAnotherTry = 0.1;
  if (failed_.count + 1 >= passed_.count) return std::nullopt;
  const double low = passed_.error * passed_.error, high = failed_.error * failed_.error;
  const double share = std::isfinite(high) ? (std::pow(kAim * allowed_error_, 2) - low) / (high - low) : 0.5;
  const double squares = std::lerp(squares_from_[passed_.count], squares_from_[failed_.count], share);
  size_t count = failed_.count + 1;
  while (count + 1 < passed_.count && squares_from_[count] > squares) ++count;
  const double to_gain_us = saved_from_[count] - saved_from_[passed_.count];
  return to_gain_us >= kWorthAnotherTry * saved_from_[0] ? std::optional(count) : std::nullopt;
}

void FloatLayers::note(size_t count, double error) { (error <= allowed_error_ ? passed_ : failed_) = {count, error}; }

std::vector<std::string> FloatLayers::nodes_of(size_t count) const {
  std::vector<std::string> nodes;
  for (const LayerCost& layer : std::span(layers_).first(count))
    nodes.insert(nodes.end(), layer.nodes.begin(), layer.nodes.end());
  return nodes;
}

}  // namespace onnxscope
