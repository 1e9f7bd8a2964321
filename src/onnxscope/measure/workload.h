#pragma once

#include <memory>
#include <optional>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/base/file.h"
#include "onnxscope/runtime/session.h"

namespace onnxscope {

// A model with everything that is needed to run it, and the analysis of just that run.
struct Workload {
  Analysis analysis;
  NamedValues inputs;

  bool overrides_initializers() const { return inputs.size() > analysis.graph->main().inputs.size(); }
};

// Throws unless every weight is loaded. `path` may be empty.
void require_weights(const ModelProto& model, const Path& path);

// Makes up the inputs that were not given, the same each time, to suit the graph and their names.
Workload prepare_workload(const std::shared_ptr<const Graph>& graph, const InputOptions& options,
                          const OperatorTable& operators);

// `given`, with twice each size that was assumed for `first`. Nothing where none was.
std::optional<InputOptions> at_other_sizes(InputOptions given, const Inputs& first);

}  // namespace onnxscope
