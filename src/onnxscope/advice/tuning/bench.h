#pragma once

#include <string>
#include <vector>

#include "onnxscope/advice/tuning/recipe.h"

namespace onnxscope {

// A recipe that has been tried.
struct Trial {
  Recipe recipe;
  Report::Candidate row;
  Report::Measure worst_error;  // of the row's, and that on the samples that calibration saw
  bool qualifies = false;       // it runs, and its error is allowed

  bool runs() const { return row.failure.empty(); }
};

// What quantising one layer costs and gains.
struct LayerCost {
  std::vector<std::string> nodes;
  double error = 0;  // its own, on the data
  double saved_us = 0;
};

// Where a search makes and measures its candidates. Any of these may be interrupted, by Ctrl-C or by the clock.
class Bench {
 public:
  virtual ~Bench() = default;

  virtual Trial& original() = 0;
  virtual double allowed_error() const = 0;

  // Makes the model, runs it, and checks its outputs. Recipes that come to the same share one trial.
  virtual Trial& enter(const Recipe& recipe) = 0;
  // Times both in turns with the original, which fills in their rows. True if the first is faster beyond noise.
  virtual bool outruns(Trial& challenger, Trial& rival) = 0;
  // Of a quantised trial. Empty where they cannot be told.
  virtual std::vector<LayerCost> layer_costs(const Trial& trial) = 0;
};

}  // namespace onnxscope
