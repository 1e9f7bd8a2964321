#pragma once

#include "onnxscope/analysis/input_ranges.h"
#include "onnxscope/analysis/inputs.h"

namespace onnxscope {

// Makes up contents for a model's inputs, the same each time. The graph says what each element may be, and the input's
// name only chooses within that.
class InputMaker {
 public:
  // It refers to `graph` and `inputs`.
  InputMaker(const Graph& graph, const Inputs& inputs, const Inference& inference);

  // The contents that the input was given, or else made-up ones.
  Datum make(ValueId input) const;

 private:
  Tensor make_tensor(ValueId input, const Fact& fact) const;

  const Graph& graph_;
  const Inputs& inputs_;
  std::unordered_map<ValueId, Ranges> ranges_;
  int64_t sequence_length_;
};

}  // namespace onnxscope
