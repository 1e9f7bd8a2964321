#include "onnxscope/ops/quantization.h"

#include <algorithm>
#include <functional>

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/indexing.h"
#include "onnxscope/ops/layout.h"
#include "onnxscope/ops/reduction.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

constexpr int kQuantizeSteps = 4;    // divide, round, shift, saturate
constexpr int kDequantizeSteps = 2;  // shift, multiply

DataType stated_type(const OpContext& context, DataType fallback) {
  const DataType stated = context.attributes().type("output_dtype", DataType::kUndefined);
  return stated != DataType::kUndefined ? stated : fallback;
}

void check_scale_and_zero_point(const OpContext& context) {
  if (!context.has_shape(1) || !surely_differ(context.elements(1), 1)) {
    if (context.has_input(2) && context.has_shape(1) && context.has_shape(2)) {
      agree(context.elements(1), context.elements(2), "the numbers of scales and of zero points");
    }
    return;
  }
  const auto [listed_axis, block] = Granularity::of(context.attributes());
  require(block >= 0, "block_size is negative");
  Dims expected = context.shape(0);
  const int64_t axis = normalize_axis(listed_axis, std::ssize(expected));
  if (block == 0) expected = {expected[axis]};
  if (block > 0) expected[axis] = ceil_div(expected[axis], block);
  for (const int i : {1, 2}) {
    if (!context.has_input(i) || !context.has_shape(i)) continue;
    if (!std::ranges::equal(context.shape(i), expected, std::not_fn(surely_differ))) {
      fail("input {} must have the shape {}, not {}", i, text_of(expected), text_of(context.shape(i)));
    }
  }
}

void quantize_shape(OpContext& context) {
  context.set_type(0, context.has_input(2) ? context.type(2) : stated_type(context, DataType::kUint8));
  same_shape(context);
  check_scale_and_zero_point(context);
}

void dequantize_shape(OpContext& context) {
  context.set_type(0, stated_type(context, context.type(1)));
  same_shape(context);
  check_scale_and_zero_point(context);
}

void dynamic_quantize_shape(OpContext& context) {
  context.set_output(1, Fact::tensor(DataType::kFloat32, Dims{}));
  context.set_output(2, Fact::tensor(DataType::kUint8, Dims{}));
  context.set_type(0, DataType::kUint8);
  context.set_shape(0, context.shape(0));
}

void qlinear_binary_shape(OpContext& context) { context.set_shape(0, broadcast(context.shape(0), context.shape(3))); }

void qlinear_where_shape(OpContext& context) {
  context.set_type(0, context.type(1));
  context.set_shape(0, broadcast(broadcast(context.shape(0), context.shape(1)), context.shape(4)));
}

// After the output's scale and zero point come a tensor, a scale and a zero point for each part.
void qlinear_concat_shape(OpContext& context) {
  require(context.input_count() % 3 == 2, "each part needs a scale and a zero point");
  context.set_type(0, context.type(2));
  Dims shape = context.shape(2);
  const int64_t axis = normalize_axis(context.attributes().integer("axis"), std::ssize(shape));
  for (int i = 5; i < context.input_count(); i += 3) append_along(shape, context.shape(i), axis);
  context.set_shape(0, std::move(shape));
}

void qlinear_reduce_mean_shape(OpContext& context) { reduce_shape(context, context.input_count()); }

Cost qlinear_reduce_mean_cost(const OpContext& context) {
  return {.other_flops =
              context.elements(0) * (kDequantizeSteps + 1) + context.output_elements(0) * (kQuantizeSteps + 1)};
}

CostRule requantizing_cost(int operands, int steps) {
  return flops_per_output(operands * kDequantizeSteps + steps + kQuantizeSteps);
}

void block_gather_shape(OpContext& context) {
  context.set_type(0, context.type(2));
  const BlockGather gather(context.attributes(), context.type(0));
  Dims data = context.shape_of_rank_at_least(0, 1);
  data.back() *= gather.codes_per_element;
  const int64_t rank = std::ssize(data);
  context.set_shape(0, gathered_shape(data, context.shape(1), normalize_axis(gather.gather_axis, rank)));

  Dims blocks = std::move(data);
  Dim& along = blocks[normalize_axis(gather.quantize_axis, rank)];
  along = gather.block == 0 ? 1 : ceil_div(along, gather.block);
  require_broadcastable(context.shape(2, rank), blocks);
  if (!context.has_input(3)) return;
  blocks.back() = ceil_div(blocks.back(), gather.codes_per_element);
  require_broadcastable(context.shape(3, rank), blocks);
}

Cost block_gather_cost(const OpContext& context) {
  const BlockGather gather(context.attributes(), context.type(0));
  const Dim rows = context.shape(0)[normalize_axis(gather.gather_axis, std::ssize(context.shape(0)))];
  const Dim stored = input_bytes(context, 0) + input_bytes(context, 2) + input_bytes(context, 3);
  const Dim read = rows == 0 ? 0 : ceil_div(stored, rows) * min(context.elements(1), rows);
  return {.other_flops = context.output_elements(0) * kDequantizeSteps,
          .bytes = read + input_bytes(context, 1) + output_bytes(context),
          .packed_weights = {{0, context.elements(0) * gather.codes_per_element}}};
}

}  // namespace

BlockGather::BlockGather(const Attributes& attributes, DataType stored)
    : gather_axis(attributes.integer("gather_axis", 0)),
      quantize_axis(attributes.integer("quantize_axis", 1)),
      block(attributes.integer("block_size", 128)) {
  const int64_t bits = attributes.integer("bits", 4);
  require(block >= 0, "block_size is negative");
  if (stored != DataType::kUint8) return;
  require(bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8, not {}", bits);
  codes_per_element = static_cast<int>(8 / bits);
}

void add_quantization_operators(OperatorTable& table) {
  for (const auto& [domain, first_opset] : {std::pair(kOnnx, 10), std::pair(kMicrosoft, 1)}) {
    table.add({domain, "QuantizeLinear", first_opset, {2, 3}, 1, quantize_shape, flops_per_output(kQuantizeSteps)});
    table.add(
        {domain, "DequantizeLinear", first_opset, {2, 3}, 1, dequantize_shape, flops_per_output(kDequantizeSteps)});
  }
  table.add({kOnnx, "DynamicQuantizeLinear", 11, 1, 3, dynamic_quantize_shape, flops_per_input(2 + kQuantizeSteps)});
  table.add({kMicrosoft, "QLinearAdd", 1, {7, 8}, 1, qlinear_binary_shape, requantizing_cost(2, 1)});
  table.add({kMicrosoft, "QLinearMul", 1, {7, 8}, 1, qlinear_binary_shape, requantizing_cost(2, 1)});
  table.add({kMicrosoft, "QLinearSigmoid", 1, {4, 5}, 1, same_shape, requantizing_cost(1, 4)});
  table.add({kMicrosoft, "QLinearLeakyRelu", 1, {4, 5}, 1, same_shape, requantizing_cost(1, 2)});
  table.add({kMicrosoft, "QLinearSoftmax", 1, {4, 5}, 1, same_shape, requantizing_cost(1, 5)});
  table.add({kMicrosoft, "QLinearWhere", 1, 9, 1, qlinear_where_shape, requantizing_cost(1, 1), inputs_at(0)});
  table.add({kMicrosoft, "QLinearConcat", 1, {5, Arity::kAny}, 1, qlinear_concat_shape, requantizing_cost(1, 0)});
  table.add({kMicrosoft, "QLinearReduceMean", 1, {4, 5}, 1, qlinear_reduce_mean_shape, qlinear_reduce_mean_cost});
  table.add({kMicrosoft, "GatherBlockQuantized", 1, {3, 4}, 1, block_gather_shape, block_gather_cost, inputs_at(1)});
}

}  // namespace onnxscope
