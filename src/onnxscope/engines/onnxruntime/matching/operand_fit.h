#pragma once

#include <cstdint>

#include "onnxscope/graph/fact.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// How well the shape of a kernel's operand agrees with that of an original value, in rising order.
enum class OperandFit : uint8_t {
  kDiffers,
  kUnknown,
  kRearranged,  // transposed, reshaped, or with its channels padded to a block
  kExact,
};

OperandFit fit_of(const Timeline::Operand& operand, const Fact& fact);

// Whether the operand lacks a size that the value has whatever the model's inputs are.
bool lacks_fixed_size(const Timeline::Operand& operand, const Fact& symbolic);

// kUndefined where it is none of ONNX's.
DataType type_of(const Timeline::Operand& operand);

// An empty one where the trace has no shapes.
const Timeline::Signature& signature_of(const Timeline& timeline, const Timeline::Kernel& kernel);

}  // namespace onnxscope
