#pragma once

#include <vector>

#include "onnxscope/advice/tuning/recipe.h"
#include "onnxscope/analysis/analysis.h"
#include "onnxscope/engines/choice.h"

namespace onnxscope {

// What a search may change.
struct Leeway {
  Engines engines;
  SessionSettings settings;             // the user's, which stay
  std::vector<int> thread_counts;       // to try
  std::map<std::string, int64_t> dims;  // sizes that may be fixed
  std::map<std::string, Shape> shapes;
  bool may_change_results = false;
  bool can_calibrate = false;
};

// The remedies that can apply to the profiled model. Those that answer its findings come first, by what they could
// save.
std::vector<Remedy> remedies_for(const Report& profile, const Analysis& analysis, const Leeway& leeway);

}  // namespace onnxscope
