#include <algorithm>

#include "onnxscope/kernels/contraction/contraction_support.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/kernels/simd/nibble_gemm.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/matmul.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

// The weights are widened a few rows at a time, which the float product then reads from the cache.
class BlockQuantizedProduct {
 public:
  explicit BlockQuantizedProduct(const BlockQuantization& q) : q_(q) {}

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

// The attribute names the coarsest type that the other operand may be rounded to, and 4 stands for int8. The sizes are
// compared here because the shape rule may not have seen them yet.
bool suits_integers(const KernelSetup& setup, const BlockQuantization& q) {
  const auto has_constant = [&](int input, int64_t per_column) {
    return setup.constant(input) != nullptr && setup.constant(input)->size() == checked_mul(q.n, per_column);
  };
  return setup.attributes().integer("accuracy_level", 0) == 4 && q.bits == 4 && q.k > 0 && q.n > 0 &&
         has_constant(1, q.blocks * q.block_size / 2) && has_constant(2, q.blocks) &&
         (!setup.has_input(3) || (setup.type(3) == DataType::kUint8 && has_constant(3, ceil_div(q.blocks, 2))));
}

Kernel make_nibble_product(KernelSetup& setup, const BlockQuantization& q) {
  const Tensor scales = convert(*setup.constant(2), DataType::kFloat32);
  const auto weights = std::make_shared<const simd::NibbleGemm>(
      simd::NibbleMatrix{q.k, q.n, q.block_size, setup.constant(1)->data<uint8_t>(), scales.data<float>(),
                         setup.has_input(3) ? setup.constant(3)->data<uint8_t>() : nullptr});
  for (const int input : {1, 2, 3}) setup.mark_packed(input);
  return [weights, n = q.n](KernelCall& call) {
    Tensor& y = call.output(0);
    weights->multiply(call.input(0).data<float>(), y.size() / n, floats_or_null(call, 5), y.mutable_data<float>());
  };
}

Kernel make_matmul_nbits(KernelSetup& setup) {
  using enum DataType;
  setup.require_type(0, {kFloat32, kFloat16, kBfloat16});
  setup.require_type(1, {kUint8});
  setup.require_type(3, {kUint8, setup.type(0)});
  for (const int real : {2, 5}) setup.require_type(real, {setup.type(0)});
  const BlockQuantization q(setup.attributes());
  if (q.bits != 2 && q.bits != 4 && q.bits != 8) unsupported("no kernel takes weights of {} bits", q.bits);
  if (setup.has_input(4) || setup.attributes().flag("weight_prepacked"))
    unsupported("no kernel takes reordered weights");
  Kernel kernel = suits_integers(setup, q) ? make_nibble_product(setup, q) : BlockQuantizedProduct(q);
  return in_float32(setup, std::move(kernel));
}

}  // namespace

void add_block_matmul_kernels(KernelTable& table) { table.add({kMicrosoft, "MatMulNBits", make_matmul_nbits}); }

}  // namespace onnxscope
