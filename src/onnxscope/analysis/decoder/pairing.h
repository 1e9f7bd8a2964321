#pragma once

#include <span>
#include <vector>

#include "onnxscope/analysis/inputs.h"

namespace onnxscope {

// An output that the next step takes as an input.
struct CachePair {
  ValueId past, present;
  NodeId update = kAbsent;    // the Concat, scatter or attention on the way, if there is one
  bool is_unchanged = false;  // only copies lie between the two
};

// Pairs outputs with `candidates`, which are inputs. An output belongs to the nearest input that it is a longer or
// partly overwritten copy of. Failing that, it belongs to the input with the matching name, and failing that too, to
// the nearest input of its shape that it is computed from.
std::vector<CachePair> pair_caches(const Graph& graph, const Inputs& declared, std::span<const ValueId> candidates);

// With its open sizes unknown.
std::optional<Dims> declared_shape(const Graph& graph, ValueId value);

}  // namespace onnxscope
