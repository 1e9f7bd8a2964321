#pragma once

#include "onnxscope/checker/problems.h"
#include "onnxscope/checker/schemas.h"

namespace onnxscope {

// Whether the node has the inputs, outputs and attributes that its schema asks for, and no others.
void check_node_form(const NodeProto& node, const OperatorSchema& schema, Problems& problems);

}  // namespace onnxscope
