#include <algorithm>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/scratch.h"

namespace onnxscope {
namespace {

using simd::Binary;
using simd::Unary;

simd::Activation activation_of_gate(const KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  const std::string_view name = setup.node().op_type;
  if (name == "SwiGLU") return {Unary::kQuickGelu, attributes.real("alpha", 1)};
  if (name == "QuickGelu") return {Unary::kQuickGelu, attributes.real("alpha", 1.702F)};
  const bool by_tanh = name == "FastGelu" || attributes.choice("approximate", {"none", "tanh"}) == 1;
  return {by_tanh ? Unary::kGeluTanh : Unary::kGelu};
}

// The activation of input 0, times input 1 where there is one.
Kernel make_gated_activation(KernelSetup& setup) {
  return [activation = activation_of_gate(setup)](KernelCall& call) {
    constexpr int64_t kPiece = 2048;
    const int64_t total = call.input(0).size();
    for_each_row("activation", ceil_div(total, kPiece), 4 * kPiece, [&](int64_t piece) {
      const int64_t start = piece * kPiece, size = std::min(kPiece, total - start);
      const float* x = input_floats(call, 0) + start;
      float* y = output_floats(call, 0) + start;
      if (!call.has_input(1)) return simd::unary(activation, x, y, size);
      float gate[kPiece];
      simd::unary(activation, x, gate, size);
      simd::binary(Binary::kMul, gate, input_floats(call, 1) + start, y, size);
    });
  };
}

// Hands `finish` each row of input 0, with the bias added, and the same row of the output.
void for_each_biased_row(const KernelCall& call,
                         FunctionRef<void(int64_t row, float* x, float* y, int64_t size)> finish) {
  const int64_t width = call.input(0).dim(-1), size = call.output(0).dim(-1);
  for_each_row("bias and activation", call.input(0).size() / width, 4 * width, [&](int64_t row) {
    thread_local simd::Scratch scratch;
    auto* biased = scratch.get<float>(width);
    simd::binary(Binary::kAdd, input_floats(call, 0) + row * width, input_floats(call, 1), biased, width);
    finish(row, biased, output_floats(call, 0) + row * size, size);
  });
}

Kernel make_bias_gelu(KernelSetup& setup) {
  if (!setup.has_input(1)) return make_gated_activation(setup);
  return [activation = activation_of_gate(setup)](KernelCall& call) {
    for_each_biased_row(
        call, [&](int64_t /*row*/, float* x, float* y, int64_t size) { simd::unary(activation, x, y, size); });
  };
}

Kernel make_bias_split_gelu(KernelSetup& /*setup*/) {
  return [](KernelCall& call) {
    for_each_biased_row(call, [](int64_t /*row*/, float* x, float* y, int64_t size) {
      simd::unary({Unary::kGelu}, x + size, y, size);
      simd::binary(Binary::kMul, x, y, y, size);
    });
  };
}

Kernel make_bias_add(KernelSetup& /*setup*/) {
  return [](KernelCall& call) {
    for_each_biased_row(call, [&](int64_t row, float* x, float* y, int64_t size) {
      simd::binary(Binary::kAdd, x, input_floats(call, 2) + row * size, y, size);
    });
  };
}

}  // namespace

void add_gated_activation_kernels(KernelTable& table) {
  for (const std::string_view name : {"Gelu", "GeGLU", "SwiGLU"}) {
    table.add(computed_in_float32({kOnnx, name, make_gated_activation, Aliasing::kInPlace}));
  }
  for (const std::string_view name : {"Gelu", "QuickGelu", "FastGelu", "BiasGelu"}) {
    table.add(computed_in_float32({kMicrosoft, name, make_bias_gelu, Aliasing::kInPlace}));
  }
  table.add(computed_in_float32({kMicrosoft, "BiasSplitGelu", make_bias_split_gelu}));
  table.add(computed_in_float32({kMicrosoft, "BiasAdd", make_bias_add, Aliasing::kInPlace}));
}

}  // namespace onnxscope
