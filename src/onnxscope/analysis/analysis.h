#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "onnxscope/analysis/inference.h"
#include "onnxscope/analysis/inputs.h"
#include "onnxscope/analysis/memory.h"
#include "onnxscope/analysis/weights.h"

namespace onnxscope {

// One inference, with what follows from it.
struct Costs {
  Inference inference;
  std::vector<Dim> runs;  // of each scope, in one run of the model
  Tally followed;         // of the loops whose trips differ, in one run of the model

  // In one run of the model.
  NodeCost of(const Node& node) const;
};

// A model's shapes and costs for one set of inputs.
struct Analysis {
  std::shared_ptr<const Graph> graph;
  Inputs inputs;
  Costs concrete;
  std::optional<Costs> symbolic;  // in terms of the inputs' dimensions, where they have open ones
  std::vector<Origin> origins;
  Weights weights;
  ActivationMemory memory;
  std::vector<Warning> warnings;

  const Fact& fact(ValueId value) const { return concrete.inference.facts[value]; }
  // `formula` where it comes to `value` for these inputs. It may not, as when a given value decided a size.
  std::optional<Dim> confirmed(const Dim& formula, const Dim& value) const;
};

// Throws for inputs that the model contradicts. It goes on past what it cannot know.
Analysis analyze(std::shared_ptr<const Graph> graph, const InputOptions& options = {},
                 const OperatorTable& operators = OperatorTable::standard());

// With the inputs' open dimensions left as symbols. A contradiction only makes what follows from it unknown.
Analysis analyze_as_declared(std::shared_ptr<const Graph> graph);

}  // namespace onnxscope
