#include <algorithm>

#include "onnxscope/kernels/contraction/matmul.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/integer_gemm.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/parallel/parallel_for.h"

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

class IntegerProduct {
 public:
  IntegerProduct(const KernelSetup& setup, IntegerProductInputs inputs, Fused fused)
      : geometry_(setup.attributes()),
        inputs_(inputs),
        fused_(std::move(fused)),
        alpha_(setup.attributes().real("alpha", 1)) {}

  void operator()(KernelCall& call) const {
    const Tensor &a = call.input(0), &b = call.input(inputs_.b);
    if (call.output(0).size() == 0) return;
    const auto plan = geometry_.plan(a, b);
    const QuantizedRows rows =
        a.type() == DataType::kFloat32
            ? quantize_on_the_fly(a)
            : QuantizedRows{a.data<uint8_t>(), a.type() == DataType::kInt8, call.optional_input(inputs_.a_scale),
                            call.optional_input(inputs_.a_zero)};
    for (int64_t i = 0; i < plan->count; ++i) multiply(call, *plan, rows, i);
  }

 private:
  void multiply(const KernelCall& call, const ProductGeometry::Plan& plan, const QuantizedRows& a,
                int64_t index) const {
    thread_local simd::Scratch scratch[4];
    const Tensor& b = call.input(inputs_.b);
    Tensor& y = call.output(0);
    const int64_t a_matrix = plan.a.matrices[index], b_matrix = plan.b.matrices[index];
    const simd::IntegerGemm product{
        plan.m,
        plan.n,
        plan.k,
        {a.data + plan.a.element(index, 0, 0), plan.a.stride, plan.a.transposed, a.is_signed,
         zero_points_of(a.zero_point, a_matrix, plan.m, scratch[0])},
        simd::ByteMatrix{b.data<uint8_t>() + plan.b.element(index, 0, 0), plan.b.stride, plan.b.transposed,
                         b.type() == DataType::kInt8,
                         zero_points_of(call.optional_input(inputs_.b_zero), b_matrix, plan.n, scratch[1])}};
    const float* row_scales = scales_of(a.scale, a_matrix, plan.m, scratch[2]);
    const float* column_scales = scales_of(call.optional_input(inputs_.b_scale), b_matrix, plan.n, scratch[3]);
    const ChannelTerms terms(fused_, floats_or_null(call, inputs_.float_bias), plan.n);
    const float* residual = floats_or_null(call, fused_.residual);
    const bool quantizes = bit_width(y.type()) == 8;
    const auto y_scale = static_cast<float>(quantizes ? call.input(inputs_.y_scale).double_at(0) : 1);
    const auto y_zero = static_cast<int32_t>(quantizes ? call.input(inputs_.y_zero).int_at(0) : 0);

    simd::integer_gemm(product, [&](int64_t row, int64_t column, int32_t* sums, int64_t count) {
      using enum simd::Binary;
      const int64_t place = (index * plan.m + row) * plan.n + column;
      if (y.type() == DataType::kInt32)
        return static_cast<void>(std::copy_n(sums, count, y.mutable_data<int32_t>() + place));
      if (call.has_input(inputs_.integer_bias))
        add_bias(call.input(inputs_.integer_bias), row, column, {sums, static_cast<size_t>(count)});
      float* values = simd::scale_sums(sums, 0, alpha_ * row_scales[row] / y_scale, count);
      simd::binary(kMul, values, column_scales + column, values, count);
      if (quantizes) return store_quantized(values, y_zero, y, place, count);
      if (terms.scale) simd::binary(kMul, values, terms.scale + column, values, count);
      if (terms.shift) simd::binary(kAdd, values, terms.shift + column, values, count);
      if (residual) simd::binary(kAdd, values, residual + place, values, count);
      simd::unary(fused_.activation, values, y.mutable_data<float>() + place, count);
    });
  }

  // The bias broadcasts to the result, as Gemm's does.
  static void add_bias(const Tensor& bias, int64_t row, int64_t column, std::span<int32_t> sums) {
    const int64_t columns = bias.rank() == 0 ? 1 : bias.dim(-1);
    const auto* line = bias.data<uint32_t>() + (bias.size() == columns ? 0 : row * columns);
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] = static_cast<int32_t>(sums[i] + line[columns == 1 ? 0 : column + i]);
  }

  ProductGeometry geometry_;
  IntegerProductInputs inputs_;
  Fused fused_;
  float alpha_;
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
  return in_float32(setup, shared_kernel<IntegerProduct>(setup, inputs, fused));
}

auto integer_product_maker(IntegerProductInputs inputs) {
  return [inputs](KernelSetup& setup) { return make_integer_product(setup, inputs); };
}

// The weights are widened a few rows at a time, which the float product then reads from the cache.
class BlockQuantizedProduct {
 public:
  explicit BlockQuantizedProduct(const KernelSetup& setup) : q_(setup.attributes()) {
    if (q_.bits != 2 && q_.bits != 4 && q_.bits != 8) unsupported("no kernel takes weights of {} bits", q_.bits);
    if (setup.has_input(4) || setup.attributes().flag("weight_prepacked"))
      unsupported("no kernel takes reordered weights");
    setup.attributes().ignore({"accuracy_level"});  // the least accuracy that is allowed
  }

  void operator()(KernelCall& call) const {
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    if (call.input(1).size() == 0)
      return call.has_input(5) ? broadcast_into(call.input(5).reshaped({q_.n}), y) : fill_zero(y);
    const int64_t m = y.size() / q_.n, stride = q_.blocks * q_.block_size;
    const int64_t at_once = m == 1 ? 8 : 96;
    parallel_for("block-quantised product", q_.n, round_up(ceil_div(131072, (m + 3) * (q_.k + 1)), at_once),
                 [&](int64_t begin, int64_t end) {
                   thread_local simd::Scratch scratch;
                   auto* weights = scratch.get<float>(std::min(at_once, q_.n) * stride);
                   for (int64_t first = begin; first < end; first += at_once) {
                     const int64_t rows = std::min(at_once, end - first);
                     widen(call, first, rows, weights);
                     simd::gemm_serial({m,
                                        rows,
                                        q_.k,
                                        {call.input(0).data<float>(), q_.k},
                                        simd::Matrix{weights, stride, true},
                                        y.mutable_data<float>() + first,
                                        q_.n,
                                        {.column_bias = simd::advance(floats_or_null(call, 5), first)}});
                   }
                 });
  }

 private:
  void widen(const KernelCall& call, int64_t first, int64_t rows, float* weights) const {
    const Tensor* given = call.optional_input(3);
    const int64_t start = first * q_.blocks, blocks = rows * q_.blocks, bits = q_.bits;
    thread_local simd::Scratch scratch;
    auto* zero_points = scratch.get<float>(blocks);
    if (given == nullptr) {
      std::fill_n(zero_points, blocks, static_cast<float>(1 << (bits - 1)));
    } else if (given->type() == DataType::kFloat32) {
      std::copy_n(given->data<float>() + start, blocks, zero_points);
    } else {
      for (int64_t row = 0; row < rows; ++row) {
        const uint8_t* packed = given->data<uint8_t>() + (first + row) * ceil_div(q_.blocks * bits, 8);
        for (int64_t i = 0; i < q_.blocks; ++i)
          zero_points[row * q_.blocks + i] =
              static_cast<float>(packed[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1));
      }
    }
    simd::dequantize_packed(call.input(1).data<uint8_t>() + start * q_.block_size * bits / 8, static_cast<int>(bits),
                            call.input(2).data<float>() + start, zero_points, q_.block_size, weights, blocks);
  }

  BlockQuantization q_;
};

Kernel make_matmul_nbits(KernelSetup& setup) {
  using enum DataType;
  setup.require_type(0, {kFloat32, kFloat16, kBfloat16});
  setup.require_type(1, {kUint8});
  setup.require_type(3, {kUint8, setup.type(0)});
  for (const int real : {2, 5}) setup.require_type(real, {setup.type(0)});
  return in_float32(setup, BlockQuantizedProduct(setup));
}

}  // namespace

Kernel make_matmul_integer(KernelSetup& setup, int scale, const Fused& fused) {
  return make_integer_product(setup, {.a_zero = 2, .b_zero = 3, .b_scale = scale}, fused);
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
  table.add({kMicrosoft, "MatMulNBits", make_matmul_nbits});
}

}  // namespace onnxscope
