#pragma once

#include "onnxscope/format/messages.h"

namespace onnxscope {

// Throws at the first thing that ONNX forbids in the structure, order, names or payload sizes of a model, or of a
// graph, function, node, attribute, tensor, sparse tensor or value on its own. What operators require is not checked
// here.
void check_structure(const Message& message);

}  // namespace onnxscope
