#pragma once

#include <vector>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/engines/openvino/compiled_model.h"

namespace onnxscope {

// What one of OpenVINO's operations was imported from.
struct Import {
  NodeId node = kAbsent;
  std::vector<ValueId> values;  // of each output; kAbsent for one that stays inside the node
};

// One for each of the model's operations.
std::vector<Import> find_imports(const CompiledModel& model, const Analysis& analysis);

// For each step, the value that each of its outputs holds, or kAbsent where that is not certain.
std::vector<std::vector<ValueId>> values_of_steps(const CompiledModel& model, const std::vector<Import>& imports,
                                                  const Analysis& analysis);

}  // namespace onnxscope
