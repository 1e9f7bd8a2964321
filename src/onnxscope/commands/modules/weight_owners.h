#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "onnxscope/analysis/analysis.h"

namespace onnxscope {

// Reads a node's module from the names of its weights.
class WeightOwners {
 public:
  explicit WeightOwners(const Analysis& analysis);

  // "layer1.0.conv1" for a node that takes "layer1.0.conv1.weight_quantized". Of several modules, the one that holds
  // them all. Empty where the names do not tell.
  std::string of(const Node& node) const;

 private:
  std::string of_input(NodeId user, ValueId value) const;
  std::string_view former_name(std::string_view name) const;

  const Analysis& analysis_;
  std::unordered_map<std::string_view, std::string_view> former_names_;
};

// Whether one of its inputs is computed from stored values alone, and has at least this rank.
bool takes_weight(const Analysis& analysis, const Node& node, size_t least_rank);

}  // namespace onnxscope
