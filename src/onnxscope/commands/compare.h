#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/base/file.h"
#include "onnxscope/commands/sweep.h"
#include "onnxscope/engines/onnxruntime/options.h"
#include "onnxscope/measure/samples.h"
#include "onnxscope/report/report.h"
#include "onnxscope/runtime/session.h"

namespace onnxscope {

class KernelTable;

struct ComparedModel {
  std::shared_ptr<const Graph> graph;
  Path path;  // what the report calls it; may be empty
  const OperatorTable* operators = &OperatorTable::standard();
};

// From the outputs of the reference and of a candidate, for each sample and under the reference's names.
using ErrorMetric =
    std::function<double(const std::vector<NamedValues>& reference, const std::vector<NamedValues>& candidate)>;

struct CompareOptions {
  InputOptions inputs;
  std::vector<InputSample> data;     // errors are over all of these, and times are for the first
  std::vector<std::string> engines;  // "onnxruntime", "openvino", "builtin" or "any"; by default as for `profile`
  std::vector<int> threads;          // by default the engine's choice
  SweepPlan sweep;                   // without a parameter, there is none

  std::optional<double> fail_above;  // the largest slowdown that passes, as a fraction
  std::optional<double> tolerance;   // the largest error that passes
  ErrorMetric metric;                // in place of the relative error

  std::optional<double> budget_s;   // for taking turns, at each value of a sweep
  std::optional<double> timeout_s;  // for opening a session, and for each run
  const KernelTable* kernels = nullptr;
  OnnxruntimeOptions onnxruntime;
  Path default_python;

  std::function<void(std::string_view step)> progress;

  std::map<std::string, std::string> engine_options;  // OpenVINO's properties and its DEVICE; they ask for that engine
  bool layers = false;                                // also compare the tensors inside, of exactly two candidates
};

// Runs each model on each engine with each number of threads, in turns and on the same inputs. The first of these
// candidates is the reference. One that cannot run is a row with the reason; where none can, that is thrown.
Report compare(const std::vector<ComparedModel>& models, const CompareOptions& options = {});

}  // namespace onnxscope
