#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "onnxscope/rewrite/patterns/view.h"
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
    uint32_t pixel_inputs = 0;  // see Step. The rule is still written for channels that come first
  };

  explicit Rewriter(Program& program);

  const Graph& graph() const { return *program_.graph; }
  // A standard operator of opset 7 or later, when broadcasting became NumPy's, or a QLinear one, with one output and
  // sound attributes.
  bool is_fusable(const Step& step) const { return step.node != nullptr && fusable_[step.node->id]; }

  const Fact& fact(ValueId value) const { return program_.facts[value]; }
  bool is_float(ValueId value) const { return value != kAbsent && fact(value).type == DataType::kFloat32; }
  std::optional<int64_t> rank(ValueId value) const { return view_.rank(value); }
  const Tensor* constant(ValueId value) const { return value == kAbsent ? nullptr : fact(value).constant.get(); }

  // For the patterns that are shared with rewriting.
  const GraphView& view() const { return view_; }
  Step& step_of(const Node& node) const { return *producers_[node.outputs[0]]; }

  // These give only fusable steps, and null otherwise.
  Step* producer(ValueId value) const;
  Step* sole_reader(ValueId value) const;  // in the value's own block

  // Replaces `last`, and every step between it and the node's inputs. Does nothing, and says so, where anything
  // else reads what those steps compute. Only a DequantizeLinear may be shared: it stays until its last reader is
  // fused.
  bool replace(Step& last, Node node, std::optional<Implementation> implementation = std::nullopt);
  // Computes a step now, if all its inputs are constants.
  void fold(Step& step);

  // A node to stand for the group that ends at `last`, with the id and the name of its principal step.
  static Node node_like(const Step& principal, std::string_view op_type, std::vector<ValueId> inputs, const Step& last);
  AttributeProto& add_attribute(Node& node, std::string_view name) { return program_.set_attribute(node, name); }

 private:
  class View final : public GraphView {
   public:
    explicit View(const Rewriter& rewriter) : rewriter_(rewriter) {}

    const Fact& fact(ValueId value) const override { return rewriter_.fact(value); }
    const Tensor* constant(ValueId value) const override { return rewriter_.constant(value); }
    const Node* producer(ValueId value) const override { return node_of(rewriter_.producer(value)); }
    const Node* sole_reader(ValueId value) const override { return node_of(rewriter_.sole_reader(value)); }
    size_t reads(ValueId value) const override { return rewriter_.readers_[value].size(); }

   private:
    static const Node* node_of(const Step* step) { return step != nullptr ? step->node : nullptr; }

    const Rewriter& rewriter_;
  };

  std::optional<std::vector<Step*>> enclosed_steps(Step& last, std::span<const ValueId> inputs) const;
  void remove(Step& step);

  Program& program_;
  View view_{*this};
  std::vector<Step*> producers_;
  std::vector<std::multiset<Step*>> readers_;  // once for each use; null stands for a graph's output
  std::vector<bool> fusable_;                  // by node
};

// Of a step with two inputs, one of which is `value`.
inline ValueId other_input(const Step& step, ValueId value) { return other_input(*step.node, value); }
inline ValueId input_of(const Step& step, size_t index) { return input_of(*step.node, index); }
inline ValueId output_of(const Step& step) { return step.node->outputs[0]; }

}  // namespace onnxscope
