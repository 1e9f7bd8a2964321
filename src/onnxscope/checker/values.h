#pragma once

#include <cstdint>

#include "onnxscope/checker/problems.h"
#include "onnxscope/format/messages.h"

// Checks of stored tensors and of declared types, in a model of that IR version. None reads a large dense payload.
namespace onnxscope {

void check_tensor(const TensorProto& tensor, int64_t ir_version, Problems& problems);
void check_sparse_tensor(const SparseTensorProto& sparse, int64_t ir_version, Problems& problems);

// Only the main graph's inputs and outputs must state a type and a rank.
enum class Typing { kOptional, kRequired };
void check_value_info(const ValueInfoProto& value, Typing typing, int64_t ir_version, Problems& problems);

}  // namespace onnxscope
