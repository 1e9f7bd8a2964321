// QONNX's quantisers, which Brevitas, FINN and hls4ml use. They round floats to a coarser grid, and give floats back.

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

Cost multi_threshold_cost(const OpContext& context) {
  return {.other_flops = context.elements(0) * context.shape(1, 2)[1]};
}

}  // namespace

void add_qonnx_operators(OperatorTable& table) {
  const CostRule round_trip = flops_per_output(6);  // of QuantizeLinear and DequantizeLinear
  for (const std::string_view domain : {"qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas"}) {
    table.add({domain, "Quant", 1, 4, 1, same_shape, round_trip, inputs_at(3)});
    table.add({domain, "IntQuant", 1, 4, 1, same_shape, round_trip, inputs_at(3)});
    table.add({domain, "FloatQuant", 1, {5, 6}, 1, same_shape, round_trip, inputs_at(2, 3, 4, 5)});
    table.add({domain, "Trunc", 1, {5, 6}, 1, same_shape, round_trip, inputs_at(3, 4, 5)});
    table.add({domain, "BipolarQuant", 1, 2, 1, same_shape, flops_per_output(2)});
    table.add({domain, "MultiThreshold", 1, 2, 1, same_shape, multi_threshold_cost});
  }
}

}  // namespace onnxscope
