#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "onnxscope/graph/fact.h"
#include "onnxscope/graph/graph.h"

namespace onnxscope {

// A graph as patterns see it: one that is being rewritten, fused for the runtime, or searched for findings. It shows
// only the nodes that its owner would let a pattern take.
class GraphView {
 public:
  virtual ~GraphView() = default;

  virtual const Fact& fact(ValueId value) const = 0;
  // These two give null for kAbsent.
  virtual const Tensor* constant(ValueId value) const = 0;
  virtual const Node* producer(ValueId value) const = 0;
  // Null unless the value has one read in all, and that in its own scope.
  virtual const Node* sole_reader(ValueId value) const = 0;
  // To be a graph's output counts as one.
  virtual size_t reads(ValueId value) const = 0;

  const Node* producer_of_type(ValueId value, std::string_view op_type) const;
  // Of a value that only one node reads.
  const Node* private_producer(ValueId value) const;
  std::optional<int64_t> rank(ValueId value) const;

  // A constant of one element that cannot change the shape of the node's other inputs by broadcasting.
  std::optional<double> scalar(const Node& node, size_t input) const;
  // The same, where it is so near 1 that moving or merging it can neither cause nor prevent an overflow or underflow.
  std::optional<double> factor(const Node& node, size_t input) const;
  // A list that is an attribute in early opsets and an input in later ones. Empty where it is neither, and nothing
  // where it is computed.
  std::optional<std::vector<int64_t>> integers(const Node& node, std::string_view attribute, size_t input) const;
};

inline constexpr double kLargestFusedFactor = 0x1p20;

inline ValueId input_of(const Node& node, size_t index) { return node.has_input(index) ? node.inputs[index] : kAbsent; }
// Of a node with two inputs, one of which is `value`.
inline ValueId other_input(const Node& node, ValueId value) { return node.inputs[node.inputs[0] == value ? 1 : 0]; }

// Constants in files are rounded in many ways, and at least to their type.
bool is_close(double value, double exact, DataType type = DataType::kFloat32);

}  // namespace onnxscope
