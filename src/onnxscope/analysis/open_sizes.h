#pragma once

#include <set>
#include <span>

#include "onnxscope/analysis/inference.h"

namespace onnxscope {

// Whether a dimension's name is an exporter's way of giving none: "None", "?", "unk__12".
bool is_placeholder(std::string_view name);

// Only its kind and its element types.
Fact without_sizes(const Fact& fact);

// Fills the gaps that rules leave in shapes, from the model's declarations or with symbols. A symbol's name depends on
// the model alone, so that --dim can bind it in a later run.
class OpenSizes {
 public:
  OpenSizes(const Graph& graph, const InferenceOptions& options, std::map<std::string, OpenSize, std::less<>>& sizes);

  Dim open(const Node& node, std::string_view role, const Dim& at_most);

  // `doubt` is why something upstream is unknown. Only then are declared sizes believed: otherwise a gap depends on the
  // data, and what an exporter wrote there is merely its example's.
  // `output` is the value's place among the node's, or kAbsent for an input of its subgraph.
  void complete(const Node& node, ValueId value, int output, Fact& fact,
                const std::shared_ptr<const std::string>& doubt);
  void complete_outputs(const Node& node, std::span<Fact> outputs, const std::shared_ptr<const std::string>& doubt);

  // The doubt that a symbol stands for; null for one that depends on the data.
  std::shared_ptr<const std::string> why_guessed(const std::string& symbol) const;

 private:
  Dim guessed(const std::string& name, const Node& node, const std::shared_ptr<const std::string>& doubt);
  Dim named(const std::string& name, const Node& node, const Dim& at_most, std::string reason);
  void adopt_declared_names(const Node& node, std::span<Fact> outputs);

  const Graph& graph_;
  const NamedDims& names_;
  bool believes_declared_sizes_;
  std::map<std::string, OpenSize, std::less<>>& sizes_;
  std::set<std::string_view> reserved_;  // the names of the inputs' dimensions
  std::map<std::string, std::shared_ptr<const std::string>> guesses_;
  NodeId last_opener_ = kAbsent;
};

}  // namespace onnxscope
