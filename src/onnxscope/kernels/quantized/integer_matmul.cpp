#include <algorithm>

#include "onnxscope/kernels/contraction/matmul.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/quantized/fused.h"
#include "onnxscope/kernels/simd/byte_gemm.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/strided.h"

namespace onnxscope {
namespace {

constexpr int kNoInput = 63;

// Where a member of the family keeps its operands. The first input is always a.
struct IntegerProductInputs {
  int b = 1;
  int a_zero = kNoInput, b_zero = kNoInput, y_zero = kNoInput;
  int a_scale = kNoInput, b_scale = kNoInput, y_scale = kNoInput;
  int integer_bias = kNoInput, float_bias = kNoInput;
};

// A left operand as bytes.
struct QuantizedRows {
  const uint8_t* data;
  bool is_signed;
  const Tensor *scale, *zero_point;
};

// As DynamicQuantizeLinear does. The result lies in the thread's working memory.
QuantizedRows quantize_on_the_fly(const Tensor& a) {
  thread_local simd::Scratch scratch;
  thread_local Tensor scale(DataType::kFloat32, {}), zero_point(DataType::kUint8, {});
  const simd::Extremes range = simd::extremes(a.data<float>(), a.size());
  const float low = std::min(0.F, range.min), high = std::max(0.F, range.max);
  const float step = *scale.mutable_data<float>() = low == high ? 1 : (high - low) / 255;
  const float zero = -low;
  simd::quantize(&zero, step, 0, zero_point.mutable_data<uint8_t>(), 1);
  auto* levels = scratch.get<uint8_t>(a.size());
  simd::quantize(a.data<float>(), step, *zero_point.data<uint8_t>(), levels, a.size());
  return {levels, false, &scale, &zero_point};
}

simd::ByteMatrix matrix_of(const uint8_t* data, bool is_signed, const ProductGeometry::Operand& operand,
                           int64_t index) {
  return {data + operand.element(index, 0, 0), operand.stride, operand.transposed, is_signed};
}

// Takes over a constant matrix, or a batch of them.
std::vector<simd::PackedBytes> pack_weights(KernelSetup& setup, int index) {
  const Tensor& weights = *setup.constant(index);
  const bool transposed = OperandLayout(setup.attributes(), "B").transposed;
  const int64_t rows = weights.dim(-2), columns = weights.dim(-1);
  setup.mark_packed(index);
  std::vector<simd::PackedBytes> matrices;
  for (int64_t start = 0; start < weights.size(); start += rows * columns) {
    const simd::ByteMatrix matrix{weights.data<uint8_t>() + start, columns, transposed,
                                  weights.type() == DataType::kInt8};
    matrices.emplace_back(matrix, 1, transposed ? columns : rows, transposed ? rows : columns);
  }
  return matrices;
}

// Any member of the family, with its scales and zero points as they come in each call.
class IntegerProduct {
 public:
  IntegerProduct(KernelSetup& setup, IntegerProductInputs inputs, Fused fused)
      : geometry_(setup.attributes()),
        inputs_(inputs),
        fused_(std::move(fused)),
        alpha_(setup.attributes().real("alpha", 1)) {
    const Tensor* weights = setup.constant(inputs.b);
    if (weights == nullptr || weights->rank() < 2 || OperandLayout(setup.attributes(), "B").batch_in_middle) return;
    // Packing rounds the columns up to whole vectors, which a batch of narrow matrices would not repay.
    if (weights->size() > 0 && (weights->rank() == 2 || weights->dim(-2) * weights->dim(-1) >= 256))
      weights_ = pack_weights(setup, inputs.b);
  }

  void operator()(KernelCall& call) const {
    const Tensor &a = call.input(0), &b = call.input(inputs_.b);
    if (call.output(0).size() == 0) return;
    const auto plan = geometry_.plan(a, b);
    const QuantizedRows rows =
        a.type() == DataType::kFloat32
            ? quantize_on_the_fly(a)
            : QuantizedRows{a.data<uint8_t>(), a.type() == DataType::kInt8, call.optional_input(inputs_.a_scale),
                            call.optional_input(inputs_.a_zero)};
    for (int64_t i = 0; i < plan->count; ++i) {
      if (!weights_.empty()) {
        multiply(call, *plan, rows, weights_[plan->b.matrices[i]], i);
      } else {
        const simd::ByteMatrix matrix = matrix_of(b.data<uint8_t>(), b.type() == DataType::kInt8, plan->b, i);
        multiply(call, *plan, rows, {matrix, 1, plan->k, plan->n}, i);
      }
    }
  }

 private:
  void multiply(const KernelCall& call, const ProductGeometry::Plan& plan, const QuantizedRows& a,
                const simd::PackedBytes& b, int64_t index) const {
    thread_local simd::Scratch of_rows, of_columns;
    simd::ByteGemm product{.a = simd::unsigned_rows(matrix_of(a.data, a.is_signed, plan.a, index), plan.m, plan.k),
                           .b = &b,
                           .sink = sink_of(call, plan, a.scale, index),
                           .a_zero = a.is_signed ? 128 : 0,
                           .column_zeros = zero_points_of(call.optional_input(inputs_.b_zero), plan.b.matrices[index],
                                                          plan.n, of_columns)};
    if (a.zero_point != nullptr && a.zero_point->size() == 1) {
      product.a_zero += static_cast<int32_t>(a.zero_point->int_at(0));
    } else if (a.zero_point != nullptr) {
      product.row_zeros = zero_points_of(a.zero_point, plan.a.matrices[index], plan.m, of_rows);
    }
    if (!call.has_input(inputs_.integer_bias)) return simd::byte_gemm(product);
    multiply_with_bias(product, call.input(inputs_.integer_bias));
  }

  // The bias broadcasts to the result, as Gemm's does. Where it differs from row to row, each is a product of its own.
  static void multiply_with_bias(simd::ByteGemm product, const Tensor& bias) {
    const int64_t pieces = bias.rank() == 2 ? bias.dim(0) : 1, n = product.b->columns;
    Tensor spread = bias;
    if (bias.size() != pieces * n) broadcast_into(bias, spread = Tensor(DataType::kInt32, {pieces, n}));
    product.a.count /= pieces;
    simd::byte_gemm_batch(pieces, [&](int64_t row) {
      simd::ByteGemm piece = product;
      piece.a.data = product.a.start_of(row);
      piece.first_row = row;
      piece.bias = spread.data<int32_t>() + row * n;
      if (piece.row_zeros != nullptr) piece.row_zeros += row;
      return piece;
    });
  }

  simd::SumSink sink_of(const KernelCall& call, const ProductGeometry::Plan& plan, const Tensor* a_scale,
                        int64_t index) const {
    Tensor& y = call.output(0);
    const int64_t n = plan.n, start = index * plan.m * n;
    if (y.type() == DataType::kInt32) return {simd::ToIntegers{y.mutable_data<int32_t>() + start}, n};

    thread_local simd::Scratch of_rows, of_columns, of_terms;
    auto *scales = of_terms.get<float>(2 * n), *shifts = scales + n;
    simd::SumSink sink{.stride = n, .scales = scales, .shifts = shifts};
    const bool scales_rows = a_scale != nullptr && a_scale->size() != 1;
    if (scales_rows) sink.row_scales = scales_of(a_scale, plan.a.matrices[index], plan.m, of_rows);
    const float factor = alpha_ * (a_scale == nullptr || scales_rows ? 1 : *a_scale->data<float>());
    const float* b_scales = scales_of(call.optional_input(inputs_.b_scale), plan.b.matrices[index], n, of_columns);
    simd::binary_right_scalar(simd::Binary::kMul, b_scales, factor, scales, n);
    const ChannelTerms terms(fused_, floats_or_null(call, inputs_.float_bias), n);
    if (terms.scale) simd::binary(simd::Binary::kMul, scales, terms.scale, scales, n);
    terms.shift ? std::copy_n(terms.shift, n, shifts) : std::fill_n(shifts, n, 0.F);

    if (y.type() == DataType::kFloat32) {
      sink.result = simd::ToFloats{y.mutable_data<float>() + start,
                                   simd::advance(floats_or_null(call, fused_.residual), start), fused_.activation};
    } else {
      const ByteScale of_y{y.type(), static_cast<float>(call.input(inputs_.y_scale).double_at(0)),
                           static_cast<int32_t>(call.input(inputs_.y_zero).int_at(0))};
      simd::binary_right_scalar(simd::Binary::kDiv, scales, of_y.scale, scales, n);
      sink.result = simd::ToBytes{y.mutable_data<uint8_t>() + start, of_y.rounding()};
    }
    return sink;
  }

  ProductGeometry geometry_;
  IntegerProductInputs inputs_;
  Fused fused_;
  float alpha_;
  std::vector<simd::PackedBytes> weights_;
};

class ProductWithConstants {
 public:
  ProductWithConstants(KernelSetup& setup, const QuantizedProduct& product)
      : geometry_(setup.attributes()),
        weights_(std::move(pack_weights(setup, 1)[0])),
        weight_zeros_(product.weight_zeros),
        x_(product.x),
        finisher_(product.requantization) {}

  void operator()(KernelCall& call) const {
    const Tensor& x = call.input(0);
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    const auto plan = geometry_.plan(x, call.input(1));
    simd::byte_gemm(
        {.a = simd::unsigned_rows(matrix_of(x.data<uint8_t>(), x_.is_signed(), plan->a, 0), plan->m, plan->k),
         .b = &weights_,
         .sink = finisher_.sink(call, y),
         .a_zero = x_.unsigned_zero(),
         .column_zeros = weight_zeros_.data()});
  }

 private:
  ProductGeometry geometry_;
  simd::PackedBytes weights_;
  std::vector<int32_t> weight_zeros_;
  ByteScale x_;
  SumFinisher finisher_;
};

Kernel make_integer_product(KernelSetup& setup, IntegerProductInputs inputs, const Fused& fused = {}) {
  using enum DataType;
  inputs.a_zero == kNoInput ? setup.require_type(0, {kFloat32}) : require_bytes(setup, 0, inputs.a_zero);
  require_bytes(setup, inputs.b, inputs.b_zero);
  setup.require_type(inputs.y_zero, {kUint8, kInt8});
  setup.require_type(inputs.integer_bias, {kInt32});
  for (const int real :
       {inputs.a_scale, inputs.b_scale, inputs.y_scale, inputs.float_bias, fused.residual.value_or(kNoInput)}) {
    setup.require_type(real, {kFloat32, kFloat16, kBfloat16});
  }
  Kernel kernel = shared_kernel<IntegerProduct>(setup, inputs, fused);
  return in_float32(setup, std::move(kernel));
}

auto integer_product_maker(IntegerProductInputs inputs) {
  return [inputs](KernelSetup& setup) { return make_integer_product(setup, inputs); };
}

}  // namespace

Kernel make_matmul_integer(KernelSetup& setup, int scale, const Fused& fused) {
  return make_integer_product(setup, {.a_zero = 2, .b_zero = 3, .b_scale = scale}, fused);
}

Kernel make_quantized_matmul(KernelSetup& setup, const QuantizedProduct& product) {
  setup.attributes().ignore({"alpha", "beta"});  // which are among the product's scales
  return shared_kernel<ProductWithConstants>(setup, product);
}

void add_integer_matmul_kernels(KernelTable& table) {
  table.add({kOnnx, "MatMulInteger", integer_product_maker({.a_zero = 2, .b_zero = 3})});
  table.add({kOnnx, "QLinearMatMul",
             integer_product_maker(
                 {.b = 3, .a_zero = 2, .b_zero = 5, .y_zero = 7, .a_scale = 1, .b_scale = 4, .y_scale = 6})});
  table.add({kMicrosoft, "QGemm",
             integer_product_maker({.b = 3,
                                    .a_zero = 2,
                                    .b_zero = 5,
                                    .y_zero = 8,
                                    .a_scale = 1,
                                    .b_scale = 4,
                                    .y_scale = 7,
                                    .integer_bias = 6})});
  table.add({kMicrosoft, "MatMulIntegerToFloat",
             integer_product_maker({.a_zero = 4, .b_zero = 5, .a_scale = 2, .b_scale = 3, .float_bias = 6})});
  table.add({kMicrosoft, "DynamicQuantizeMatMul", integer_product_maker({.b_zero = 3, .b_scale = 2, .float_bias = 4})});
}

}  // namespace onnxscope
