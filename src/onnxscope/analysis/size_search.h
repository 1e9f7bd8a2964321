#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/analysis/inputs.h"

namespace onnxscope {

// A number that nobody gave: an open dimension, or an element of a made-up input that may decide shapes.
struct Unknown {
  enum class Kind { kBatch, kImageSide, kOtherSize, kSetting };  // of two that could give way, the later does

  std::string name;  // that of its symbol
  Kind kind;
  int64_t start;
  int64_t least;
  std::vector<int64_t> customary;
  std::optional<Dim> formula;  // in other unknowns, where its name suggests one
};

struct SearchProblem {
  const Graph& graph;
  const Inference& symbolic;  // with a symbol for each unknown
  std::span<const Unknown> unknowns;
  NodeId objector;     // to the starting values
  bool heeds_demands;  // those of demands.h, beside the shape rules
  // Tries the whole model with the unknowns that differ from their starts. Gives the node that objects, if one does.
  FunctionRef<std::optional<NodeId>(const Assignment& changes)> objection;
};

// Looks, for a bounded time, for values near the starting ones to which no node objects. The answer is the last
// assignment that `objection` let pass.
bool search_sizes(const SearchProblem& problem);

}  // namespace onnxscope
