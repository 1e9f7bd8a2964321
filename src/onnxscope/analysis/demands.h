#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "onnxscope/analysis/inference.h"

// What a node needs in order to run, beyond what its shape rule checks. Inputs that onnxscope chooses keep to this.
// Those of the user need not: their costs can still be counted.
namespace onnxscope {

// What one element may be. Where the bounds cross, the upper one wins.
struct Range {
  double least = -HUGE_VAL;
  double most = HUGE_VAL;
  std::optional<double> natural;  // a value that makes more sense than the others
};

// Of a tensor's elements in their flat order, repeated as often as it takes.
using Ranges = std::vector<Range>;

struct InputRanges {
  int input;
  Ranges ranges;
};

// For the node's indices, axes, lengths, counts and shapes, so far as its other inputs are known.
std::vector<InputRanges> allowed_ranges(const OpContext& context);

// False only where the node surely cannot run: an index lies outside its table, or an axis is too short.
bool meets_demands(const OpContext& context, const Fact& first_output);

// The first such node among those that surely run.
std::optional<NodeId> first_unmet_demand(const Graph& graph, const Inference& inference);

// The facts of a node's inputs, as an OpContext takes them.
std::vector<const Fact*> input_facts(const Node& node, const Inference& inference);

}  // namespace onnxscope
