#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "onnxscope/runtime/program.h"

namespace onnxscope {

// What patterns ask about a program, and how they change it. A step that was absorbed is left without a node.
class Rewriter {
 public:
  // For a node that the standard tables do not describe.
  struct Implementation {
    ShapeRule shape;
    std::function<Kernel(KernelSetup&)> make;
    Aliasing aliasing = Aliasing::kNone;
  };

  explicit Rewriter(Program& program);

  // A standard operator of opset 7 or later, when broadcasting became NumPy's, with one output and sound attributes.
  bool is_fusable(const Step& step) const { return step.node != nullptr && fusable_[step.node->id]; }

  const Fact& fact(ValueId value) const { return program_.facts[value]; }
  bool is_float(ValueId value) const { return value != kAbsent && fact(value).type == DataType::kFloat32; }
  std::optional<int64_t> rank(ValueId value) const;
  const Tensor* constant(ValueId value) const { return value == kAbsent ? nullptr : fact(value).constant.get(); }
  // A constant of one element that cannot change the shape of `beside` by broadcasting.
  std::optional<double> scalar(ValueId value, ValueId beside) const;
  // The same, where it is so near 1 that moving or merging it can neither cause nor prevent an overflow or underflow.
  std::optional<double> factor(ValueId value, ValueId beside) const;

  // These give only fusable steps, and null otherwise.
  Step* producer(ValueId value) const;
  Step* producer(ValueId value, std::string_view op_type) const;
  Step* sole_reader(ValueId value) const;  // in the value's own block

  // Replaces `last`, and every step between it and the node's inputs. Does nothing, and says so, where anything
  // else reads what those steps compute.
  bool replace(Step& last, Node node, std::optional<Implementation> implementation = std::nullopt);

  // A node to stand for the group that ends at `last`, with the id and the name of its principal step.
  static Node node_like(const Step& principal, std::string_view op_type, std::vector<ValueId> inputs, const Step& last);
  AttributeProto& add_attribute(Node& node, std::string_view name);

 private:
  std::optional<std::vector<Step*>> enclosed_steps(Step& last, std::span<const ValueId> inputs) const;

  Program& program_;
  std::vector<Step*> producers_;
  std::vector<std::multiset<Step*>> readers_;  // once for each use; null stands for a graph's output
  std::vector<bool> fusable_;                  // by node
};

// Of a step with two inputs, one of which is `value`.
inline ValueId other_input(const Step& step, ValueId value) {
  return step.node->inputs[step.node->inputs[0] == value ? 1 : 0];
}
inline ValueId input_of(const Step& step, size_t index) {
  return step.node->has_input(index) ? step.node->inputs[index] : kAbsent;
}
inline ValueId output_of(const Step& step) { return step.node->outputs[0]; }

inline constexpr double kLargestFusedFactor = 0x1p20;

// Constants in files are rounded in many ways.
bool is_close(double value, double exact);

}  // namespace onnxscope
