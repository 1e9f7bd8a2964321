#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "onnxscope/kernels/contraction/contraction.h"
#include "onnxscope/kernels/elementwise/channel_affine.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/runtime/fusion/epilogue_chain.h"
#include "onnxscope/runtime/fusion/patterns.h"

namespace onnxscope {
namespace {

// Takes Cast(product) * scale, as dynamic quantisation leaves it, and returns the scale.
ValueId take_dequantization(const Rewriter& rewriter, const Step& product, EpilogueChain& chain) {
  const Step* cast = rewriter.sole_reader(output_of(product));
  if (cast == nullptr || !cast->node->is("Cast") || !rewriter.is_float(output_of(*cast))) return kAbsent;
  Step* scaling = rewriter.sole_reader(output_of(*cast));
  if (scaling == nullptr || !scaling->node->is("Mul")) return kAbsent;
  const ValueId scale = other_input(*scaling, output_of(*cast));
  const std::optional<Shape> shape = fixed_shape(rewriter.fact(scale));
  if (!rewriter.is_float(scale) || (shape != Shape{} && shape != Shape{1} && shape != Shape{chain.channels()}))
    return kAbsent;
  chain.advance(*scaling);
  return scale;
}

struct FusableProduct {
  std::string_view op_type;
  size_t inputs;  // those that fusion adds come after these
  Kernel (*make)(KernelSetup&, const Fused&);
};

constexpr std::array<FusableProduct, 5> kFusableProducts = {{
    {"Conv", 3, make_conv},
    {"ConvTranspose", 3, make_conv_transpose},
    {"MatMul", 2, make_matmul},
    {"Gemm", 3, make_gemm},
    {"MatMulInteger", 4, [](KernelSetup& setup, const Fused& fused) { return make_matmul_integer(setup, 4, fused); }},
}};

std::vector<float> unless_all(float neutral, std::vector<float> numbers) {
  if (std::ranges::count(numbers, neutral) == numbers.size()) numbers.clear();
  return numbers;
}

}  // namespace

void fuse_product(Rewriter& rewriter, Step& step) {
  const auto* product = std::ranges::find(kFusableProducts, step.node->op_type, &FusableProduct::op_type);
  if (product == kFusableProducts.end() || !step.node->has_input(1)) return;
  const bool integer = step.node->is("MatMulInteger");
  std::optional<EpilogueChain> chain = chain_after_product(rewriter, step);
  if (!chain || (!integer && !rewriter.is_float(output_of(step)))) return;
  const ValueId run_scale = integer ? take_dequantization(rewriter, step, *chain) : kAbsent;
  if (integer && run_scale == kAbsent) return;
  if (has_no_large_bias(rewriter, step)) {
    chain->take_affine_steps();
    chain->take_residual();
  }
  chain->take_activation();
  if (chain->last() == nullptr) return;

  Node node = Rewriter::node_like(step, step.node->op_type, step.node->inputs, *chain->last());
  node.inputs.resize(product->inputs, kAbsent);
  Fused fused{.scale = unless_all(1, chain->scale()),
              .shift = unless_all(0, chain->shift()),
              .activation = chain->activation()};
  if (integer) node.inputs.push_back(run_scale);
  if (chain->residual() != kAbsent) {
    fused.residual = node.inputs.size();
    node.inputs.push_back(chain->residual());
  }
  const ShapeRule shape = adding_input(fused.residual, [op = step.op](OpContext& context) {
    op->shape(context);
    context.set_type(0, DataType::kFloat32);
  });
  const auto make = [make = product->make, fused = std::move(fused)](KernelSetup& setup) { return make(setup, fused); };
  rewriter.replace(*chain->last(), std::move(node), {{shape, make}});
}

void fuse_channel_affine(Rewriter& rewriter, Step& step) {
  const ValueId x = rewriter.constant(input_of(step, 0)) != nullptr ? input_of(step, 1) : input_of(step, 0);
  const bool may_start = step.node->is("BatchNormalization") || step.node->inputs.size() == 2;
  if (!may_start || !rewriter.is_float(x) || rewriter.rank(x).value_or(0) < 4) return;
  std::optional<EpilogueChain> chain = chain_along_axis_1(rewriter, x);
  if (!chain || !chain->take_affine(step)) return;
  chain->take_affine_steps();
  chain->take_activation();
  if (chain->length() < 2) return;
  const auto make = [scale = chain->scale(), shift = chain->shift(),
                     activation = chain->activation()](KernelSetup& setup) {
    setup.attributes().ignore({"epsilon", "momentum", "spatial", "training_mode"});
    return make_channel_affine(scale, shift, activation);
  };
  rewriter.replace(*chain->last(), Rewriter::node_like(step, step.node->op_type, {x}, *chain->last()),
                   {{same_shape, make, Aliasing::kInPlace}});
}

}  // namespace onnxscope
