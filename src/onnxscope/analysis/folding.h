#pragma once

#include <span>
#include <vector>

#include "onnxscope/analysis/inference.h"

namespace onnxscope {

// Finds the contents of values that do not depend on the data: by running kernels on numbers, or value rules on
// symbols.
//
// A small value is computed as the walk reaches it. A large one, and all that follows from it, is only marked as
// deferred, and computed if a rule later asks for it. So a mask that decides a shape is folded, while weights, and
// masks that decide nothing, are never read. Each of the two ways has a budget, which is charged before a kernel runs.
// Values of the size of a shape are free, so that a spent budget does not stop the arithmetic on shapes.
class Folder {
 public:
  Folder(const Graph& graph, Inference& inference);

  void defer_initializer(ValueId value) { deferred_[value] = true; }
  // Before a node is inferred, as one in a loop is several times.
  void forget(const Node& node);
  // Adds their contents to the outputs that the shape rule gave.
  void fold(const Operator& row, OpContext& context, std::span<const Fact* const> inputs, std::span<Fact> outputs);
  // For a rule that will read all of it. Null where it depends on the data, or costs too much.
  const Tensor* demand(ValueId value);

 private:
  // Doubles, because a product of sizes soon passes 64 bits.
  struct Budget {
    double bytes, work;

    bool spend(double more_bytes, double more_work);
  };

  bool fold_with_kernel(const OpContext& context, std::span<const Fact* const> inputs, std::span<Fact> outputs);
  void fold_with_rule(const Operator& row, OpContext& context, std::span<Fact> outputs);
  void limit_items(const Node& node, std::span<Fact> outputs);
  bool run_kernel(const Node& node, const Dim& flops, std::span<const Fact* const> inputs, std::span<Fact> outputs,
                  Budget& budget) const;
  void compute_deferred(ValueId wanted);
  void compute_outputs(const Node& node);
  void read_initializer(ValueId value);

  const Graph& graph_;
  Inference& inference_;
  std::vector<bool> deferred_;  // of each value
  Budget in_passing_, on_demand_, for_items_;
};

}  // namespace onnxscope
