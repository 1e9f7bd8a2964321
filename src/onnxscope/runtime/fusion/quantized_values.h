#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "onnxscope/kernels/quantized/requantization.h"
#include "onnxscope/runtime/fusion/rewriter.h"

// A quantised operator comes in two forms: a float one between DequantizeLinear and QuantizeLinear, or a QLinear one
// that takes the scales as inputs. These read both alike, where the bytes have a constant scale and zero point.
namespace onnxscope {

// "Add", for both Add and QLinearAdd.
std::string_view plain_op_type(const Node& node);
inline bool is_qlinear(const Node& node) { return plain_op_type(node) != node.op_type; }

struct QuantizedOperand {
  ValueId bytes;
  ByteScale scale;
};

size_t operand_count(const Step& step);
std::optional<QuantizedOperand> quantized_operand(const Rewriter& rewriter, const Step& step, size_t index);

struct QuantizedResult {
  Step* last;  // whose output is the bytes
  ByteScale scale;
  simd::Activation clamp;  // that comes before the rounding
};

std::optional<QuantizedResult> quantized_result(const Rewriter& rewriter, Step& step);

// With a scale and a zero point for each output channel.
struct QuantizedWeights {
  ValueId bytes;
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
};

// The second operand, where it is constant, and its output channels lie along `axis`.
std::optional<QuantizedWeights> quantized_weights(const Rewriter& rewriter, const Step& step, int64_t axis);

// A step to stand for a quantised group, whose shape is that of the plain operator. It takes the principal step's
// attributes.
Node quantized_node(const Step& principal, std::string_view op_type, std::vector<ValueId> inputs, const Step& last);
ShapeRule quantized_shape(const Step& principal, DataType type);

}  // namespace onnxscope
