#include "onnxscope/ops/matmul.h"

#include <algorithm>
#include <bit>

#include "onnxscope/base/checked.h"
#include "onnxscope/ops/contraction.h"
#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

Dims as_batch_of_matrices(Dims shape, OperandLayout layout) {
  if (shape.size() < 2) return shape;
  if (layout.batch_in_middle) std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
  if (layout.transposed) std::swap(shape.back(), shape[shape.size() - 2]);
  return shape;
}

ProductShape product_of(const OpContext& context, int b) {
  return {context.shape_of_rank_at_least(0, 1),
          {context.attributes(), "A"},
          context.shape_of_rank_at_least(b, 1),
          {context.attributes(), "B"}};
}

ProductShape set_product_shape(OpContext& context, int b) {
  ProductShape shape = product_of(context, b);
  context.set_shape(0, shape.result);
  return shape;
}

void matmul_shape(OpContext& context) { set_product_shape(context, 1); }

Cost product_cost(const OpContext& context, int b, std::initializer_list<int> addends, int64_t steps = 0) {
  if (context.attributes().real("alpha", 1) != 1) ++steps;
  return contraction_cost(context, product_of(context, b).k, addends, steps);
}

Cost matmul_cost(const OpContext& context) { return product_cost(context, 1, {}); }

ProductShape set_gemm_shape(OpContext& context, int b, int c) {
  if (context.node().is("Gemm") && context.opset() < 29) context.shape(0, 2);
  context.shape(b, 2);
  ProductShape shape = set_product_shape(context, b);
  if (context.has_input(c) && context.has_shape(c)) require_broadcastable(context.shape(c), shape.result);
  return shape;
}

void gemm_shape(OpContext& context) { set_gemm_shape(context, 1, 2); }

Cost gemm_cost(const OpContext& context) {
  const bool scales_c = context.has_input(2) && context.attributes().real("beta", 1) != 1;
  return product_cost(context, 1, {2}, scales_c ? 1 : 0);
}

void float8_gemm_shape(OpContext& context) {
  context.set_type(0, context.attributes().type("dtype", DataType::kFloat32));
  gemm_shape(context);
}

void gelu_product_shape(OpContext& context) { require_shape(context, 2, {set_product_shape(context, 1).n}); }
Cost gelu_product_cost(const OpContext& context) { return product_cost(context, 1, {2}, 1); }

void integer_product_shape(OpContext& context) {
  const bool is_unsigned = context.type(0) == DataType::kUint16 && context.type(1) == DataType::kUint16;
  context.set_type(0, is_unsigned ? DataType::kUint32 : DataType::kInt32);
  matmul_shape(context);
}

void quantized_product_shape(OpContext& context) {
  context.set_type(0, context.type(7));
  for (const int scalar : {6, 7}) require_elements(context, scalar, 1);
  set_product_shape(context, 3);
}

Cost quantized_product_cost(const OpContext& context) { return product_cost(context, 3, {6, 7}); }

void quantized_gemm_shape(OpContext& context) {
  context.shape(0, 2);
  context.set_type(0, context.has_input(8) ? context.type(8) : DataType::kFloat32);
  for (const int scalar : {7, 8}) require_elements(context, scalar, 1);
  set_gemm_shape(context, 3, 6);
}

Cost quantized_gemm_cost(const OpContext& context) { return product_cost(context, 3, {4, 6, 8}); }

void integer_to_float_shape(OpContext& context) {
  context.set_type(0, context.type(2));
  require_elements(context, 6, set_product_shape(context, 1).n);
}

Cost integer_to_float_cost(const OpContext& context) { return product_cost(context, 1, {3, 6}); }

void dynamic_product_shape(OpContext& context) { require_elements(context, 4, set_product_shape(context, 1).n); }

// Each element of A is compared with the two extremes, scaled and shifted.
Cost dynamic_product_cost(const OpContext& context) {
  Cost cost = product_cost(context, 1, {2, 4});
  cost.other_flops += context.elements(0) * 4;
  cost.mac_type = DataType::kUint8;
  return cost;
}

void grouped_product_shape(OpContext& context) {
  context.shape(0, 2);
  const Dim groups = context.shape(1, 3)[0];
  const ProductShape each = product_of(context, 1);
  const Dims& indices = context.shape(2, 2);
  require_elements(context, 3, groups * each.n);
  context.set_shape(0, {agree(each.m, indices[0], "the rows of the input and of the indices"), indices[1], each.n});
}

// At most one matrix is read for each selection.
Cost grouped_product_cost(const OpContext& context) {
  Cost cost = product_cost(context, 1, {3});
  const Dims& weights = context.shape(1);
  const Dim used =
      Fact::tensor(context.type(1), Dims{min(weights[0], context.elements(2)), weights[1], weights[2]}).bytes();
  cost.bytes =
      input_bytes(context, 0) + used + input_bytes(context, 2) + input_bytes(context, 3) + output_bytes(context);
  return cost;
}

// For weights whose stored shape says nothing: the attributes N and K do.
void packed_product_shape(OpContext& context) {
  Dims shape = context.shape_of_rank_at_least(0, 1);
  Dim k = context.attributes().integer("K"), n = context.attributes().integer("N");
  if (!context.attributes().flag("transB", true)) std::swap(k, n);
  agree(shape.back(), k, "the input's last size and the attribute that states it");
  shape.back() = n;
  context.set_shape(0, std::move(shape));
}

Cost packed_product_cost(const OpContext& context) {
  Cost cost = contraction_cost(context, context.shape(0).back(), {5});
  cost.packed_weights.push_back({1, Dim(context.attributes().integer("K")) * context.attributes().integer("N")});
  return cost;
}

bool has_packed_zero_points(const OpContext& context) {
  return context.has_input(3) && context.type(3) == DataType::kUint8;
}

// Weights without elements stand for a projection that is left out: the result is the bias, or zeros.
bool omits_projection(const OpContext& context) {
  return !context.attributes().flag("weight_prepacked") && context.has_shape(1) && context.elements(1) == 0;
}

void nbits_product_shape(OpContext& context) {
  packed_product_shape(context);
  if (context.attributes().flag("weight_prepacked")) return;
  const BlockQuantization q(context.attributes());
  const Dim rows = q.n;
  require_elements(context, 5, rows);
  if (omits_projection(context)) return;
  require_elements(context, 1, rows * q.blocks * (q.block_size * q.bits / 8));
  require_elements(context, 2, rows * q.blocks);
  require_elements(context, 3, rows * (has_packed_zero_points(context) ? ceil_div(q.blocks * q.bits, 8) : q.blocks));
}

Cost nbits_product_cost(const OpContext& context) {
  if (omits_projection(context)) return {.bytes = input_bytes(context, 5) + output_bytes(context)};
  Cost cost = packed_product_cost(context);
  if (has_packed_zero_points(context)) cost.packed_weights.push_back({3, context.elements(2)});
  return cost;
}

}  // namespace

OperandLayout::OperandLayout(const Attributes& attributes, std::string_view operand)
    : transposed(attributes.flag(operand == "A" ? "transA" : "transB")),
      batch_in_middle(attributes.flag(operand == "A" ? "transBatchA" : "transBatchB")) {}

ProductShape::ProductShape(Dims a, OperandLayout a_layout, Dims b, OperandLayout b_layout) {
  a = as_batch_of_matrices(std::move(a), a_layout);
  b = as_batch_of_matrices(std::move(b), b_layout);
  const bool has_rows = a.size() > 1, has_columns = b.size() > 1;
  const Dim& b_depth = b[b.size() - (has_columns ? 2 : 1)];
  if (surely_differ(a.back(), b_depth)) fail("the shapes {} and {} cannot be multiplied", text_of(a), text_of(b));
  k = agree(a.back(), b_depth, "the summed sizes");
  m = has_rows ? a[a.size() - 2] : 1;
  n = has_columns ? b.back() : 1;
  a_batch.assign(a.begin(), a.end() - (has_rows ? 2 : 1));
  b_batch.assign(b.begin(), b.end() - (has_columns ? 2 : 1));
  result = batch = broadcast(a_batch, b_batch);
  if (has_rows) result.push_back(m);
  if (has_columns) result.push_back(n);
}

BlockQuantization::BlockQuantization(const Attributes& attributes)
    : k(attributes.integer("K")),
      n(attributes.integer("N")),
      bits(attributes.integer("bits", 4)),
      block_size(attributes.integer("block_size")) {
  require(k >= 0 && n >= 0, "'K' and 'N' cannot be negative, but are {} and {}", k, n);
  require(bits >= 1 && bits <= 8, "'bits' must be from 1 to 8, but is {}", bits);
  require(block_size >= 16 && block_size <= INT32_MAX && std::has_single_bit(static_cast<uint64_t>(block_size)),
          "'block_size' must be a power of two from 16, but is {}", block_size);
  blocks = ceil_div(k, block_size);
}

void add_matmul_operators(OperatorTable& table) {
  table.add({kOnnx, "MatMul", 1, 2, 1, matmul_shape, matmul_cost});
  table.add({kOnnx, "Gemm", 1, {2, 3}, 1, gemm_shape, gemm_cost});
  table.add({kOnnx, "MatMulInteger", 10, {2, 4}, 1, integer_product_shape, matmul_cost});
  table.add({kOnnx, "QLinearMatMul", 10, 8, 1, quantized_product_shape, quantized_product_cost});
  table.add({kOnnx, "GroupedMatMul", 29, {3, 4}, 1, grouped_product_shape, grouped_product_cost, inputs_at(2)});

  for (const std::string_view name : {"FusedMatMul", "TransposeMatMul", "FusedMatMulActivation"}) {
    table.add({kMicrosoft, name, 1, 2, 1, matmul_shape, matmul_cost});
  }
  table.add({kMicrosoft, "FusedGemm", 1, {2, 3}, 1, gemm_shape, gemm_cost});
  table.add({kMicrosoft, "GemmFloat8", 1, {2, 6}, 1, float8_gemm_shape, gemm_cost});
  table.add({kMicrosoft, "GemmFastGelu", 1, {2, 3}, 1, gelu_product_shape, gelu_product_cost});
  table.add({kMicrosoft, "MatMulInteger16", 1, 2, 1, integer_product_shape, matmul_cost});
  table.add({kMicrosoft, "QGemm", 1, {6, 9}, 1, quantized_gemm_shape, quantized_gemm_cost});
  table.add({kMicrosoft, "MatMulIntegerToFloat", 1, {4, 7}, 1, integer_to_float_shape, integer_to_float_cost});
  table.add({kMicrosoft, "DynamicQuantizeMatMul", 1, {3, 5}, 1, dynamic_product_shape, dynamic_product_cost});
  table.add({kMicrosoft, "MatMulNBits", 1, {3, 6}, 1, nbits_product_shape, nbits_product_cost, inputs_at(4)});
  table.add({kMicrosoft, "MatMulBnb4", 1, 3, 1, packed_product_shape, packed_product_cost});
}

}  // namespace onnxscope
