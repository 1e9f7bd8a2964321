#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "onnxscope/advice/tuning/bench.h"

// Chooses the layers to keep in float, where quantising all of them is too inexact.
//
// Layers are ranked by the error that they add for the time that they save, and the question is how many from the top
// to keep. Each answer costs a run of the quantiser, so there are few. Independent errors add in squares, which makes
// the square of the model's error roughly a straight line over the sum of the squares that are still quantised. That
// line is drawn between the most layers that failed and the fewest that passed, and followed to just under the allowed
// error.
namespace onnxscope {

class FloatLayers {
 public:
  // `error` is the model's with no layer kept.
  FloatLayers(std::vector<LayerCost> layers, double error, double allowed_error);

  // How many to try next. Nothing once little is left to gain.
  std::optional<size_t> next() const;
  void note(size_t count, double error);

  std::vector<std::string> nodes_of(size_t count) const;

 private:
  struct Point {
    size_t count;
    double error;
  };

  std::vector<LayerCost> layers_;
  std::vector<double> squares_from_, saved_from_;  // sums over the layers from each on
  double allowed_error_;
  Point failed_, passed_;
};

}  // namespace onnxscope
