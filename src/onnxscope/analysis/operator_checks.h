#pragma once

#include "onnxscope/analysis/inference.h"

namespace onnxscope {

// Throws at the first node of a standard domain whose operator does not exist in the opset that the model imports, or
// whose inputs, outputs, attributes or shapes its operator refuses. With `declared_types`, also where what the model
// declares of a value contradicts what is inferred.
void check_operators(const Graph& graph, bool declared_types,
                     const OperatorTable& operators = OperatorTable::standard());

void check_declared_types(const Graph& graph, const Inference& inference);

}  // namespace onnxscope
