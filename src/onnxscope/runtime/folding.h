#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "onnxscope/runtime/program.h"

namespace onnxscope {

// Computes nodes from constants while a session is made. A few bytes of a file can describe gigabytes, so it computes
// only what a run would read, and within a budget. What it declines is left to the runs that reach it.
class ConstantFolder {
 public:
  explicit ConstantFolder(const Graph& graph);

  // Weights that the file really holds may grow, as when they are dequantised.
  void note_stored(const Tensor& tensor);
  // Whether a step that could run takes more from the value than its shape.
  bool is_read_for_contents(ValueId value) const;

  // Once the shape rule has run in `context`, which is over these inputs and outputs. False where it declines.
  bool fold(const Step& step, const OpContext& context, std::span<const Fact* const> inputs, std::span<Fact> outputs);
  // For a node that will not run. Lets go of the inputs that only such nodes read, which keeps the memory of a chain of
  // folded weights to that of its last link.
  void forget_spent_inputs(const Node& node, std::vector<Fact>& facts);

 private:
  // What the model's outputs depend on.
  enum class Need : uint8_t { kNothing, kShape, kContents };

  void find_needs(const Scope& scope, Need of_outputs);
  Need need_for(const Node& node) const;
  bool is_worth_folding(const Step& step, const OpContext& context, std::span<const Fact* const> inputs) const;

  const Graph& graph_;
  std::vector<Need> needs_;  // these three by value
  std::vector<uint32_t> folded_readers_;
  std::vector<int64_t> charged_bytes_;
  int64_t spare_bytes_;
};

}  // namespace onnxscope
