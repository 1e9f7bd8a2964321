#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/commands/compare.h"

namespace onnxscope {

struct TuneOptions {
  InputOptions inputs;               // its sizes are the only ones that may be fixed
  std::vector<InputSample> data;     // times are for the first
  std::vector<std::string> engines;  // that may be used; the first runs the original
  std::vector<int> threads;          // likewise; by default the engine's choice, and then fewer

  std::optional<double> tolerance;  // allows remedies that change results, and needs data
  ErrorMetric metric;               // in place of the relative error; needs a tolerance

  Path save;  // where to keep the best model
  double budget_s = 60;
  std::optional<double> timeout_s;  // for opening a session, and for each run; by default from the original's times

  const KernelTable* kernels = nullptr;
  OnnxruntimeOptions onnxruntime;
  std::map<std::string, std::string> engine_options;
  Path default_python;

  std::function<void(std::string_view step)> progress;
};

// Profiles the model, tries remedies on it, and measures the best against the original afresh. Ctrl-C during the search
// is not thrown: the report has the best so far, and says that it was interrupted. `path` may be empty.
Report tune(const std::shared_ptr<const Graph>& graph, const Path& path, const TuneOptions& options = {},
            const OperatorTable& operators = OperatorTable::standard());

}  // namespace onnxscope
