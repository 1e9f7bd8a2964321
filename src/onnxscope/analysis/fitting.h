#pragma once

#include "onnxscope/analysis/analysis.h"

namespace onnxscope {

// Inputs, and the inference with numbers that they lead to.
struct Fit {
  Inputs inputs;
  Inference inference;
  bool meets_demands = false;  // those of demands.h, so far as onnxscope had a choice
};

// Chooses the sizes that `options` leave open so that the model accepts them: customary ones if those will do, and
// otherwise ones that are solved for. Throws the model's first objection where there are none.
Fit fit_inputs(const Graph& graph, const InputOptions& options, const OperatorTable& operators);

// Also suits the sizes to the contents that InputMaker makes up. Small integer and boolean inputs, which may decide
// shapes and branches, get theirs here.
Fit fit_inputs_for_run(const Graph& graph, const InputOptions& options, const OperatorTable& operators);

// The rest of what `analyze` does.
Analysis analyze_fit(std::shared_ptr<const Graph> graph, Fit fit, const InputOptions& options,
                     const OperatorTable& operators);

}  // namespace onnxscope
