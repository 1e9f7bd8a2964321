#pragma once

#include "onnxscope/checker/problems.h"
#include "onnxscope/graph/fact.h"
#include "onnxscope/graph/graph.h"

namespace onnxscope {

// Whether the type and shape that the model declares for a value can be those that it has.
bool check_declaration(const Value& value, const Fact& actual, Problems& problems);

}  // namespace onnxscope
