#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "onnxscope/kernels/contraction/contraction.h"
#include "onnxscope/kernels/elementwise/channel_affine.h"
#include "onnxscope/ops/normalization.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/runtime/fusion/patterns.h"

namespace onnxscope {
namespace {

constexpr int64_t kMostFusedChannels = int64_t{1} << 22;
constexpr int kLongestAffineChain = 16;

// Adding a large number rounds low bits away, and some models do it for just that: (x + 12582912) - 12582912 is
// round(x). An epilogue regroups the sums, so it takes only addends that are too small to serve for this.
constexpr double kLargestFusedShift = 256;

bool are_within(double bound, std::span<const double> numbers) {
  return std::ranges::all_of(numbers, [bound](double number) { return std::abs(number) <= bound; });
}

bool is_small_addend(const Tensor& constant, double factor = 1) {
  for (int64_t i = 0; i < constant.size(); ++i) {
    if (!(std::abs(constant.double_at(i) * factor) <= kLargestFusedShift)) return false;
  }
  return true;
}

// Follows a value through the steps that alone read it, and gathers what they do as
// activation(value * scale + shift + residual), with a scale and a shift for each channel.
class EpilogueChain {
 public:
  // The channels lie along the axis that has `trailing_axes` after it.
  EpilogueChain(const Rewriter& rewriter, ValueId value, int64_t channels, int64_t trailing_axes)
      : rewriter_(rewriter), value_(value), trailing_axes_(trailing_axes), scale_(channels, 1), shift_(channels, 0) {}

  int64_t channels() const { return std::ssize(scale_); }
  Step* last() const { return last_; }
  int length() const { return length_; }
  ValueId residual() const { return residual_; }
  simd::Activation activation() const { return activation_; }
  std::vector<float> scale() const { return {scale_.begin(), scale_.end()}; }
  std::vector<float> shift() const { return {shift_.begin(), shift_.end()}; }

  void advance(Step& step) {
    last_ = &step;
    value_ = output_of(step);
    ++length_;
  }

  bool take_affine(Step& step) {
    std::vector<double> scale = scale_, shift = shift_;
    const bool taken =
        step.node->is("BatchNormalization") ? normalize(step, scale, shift) : combine(step, scale, shift);
    if (!taken || !are_within(kLargestFusedFactor, scale) || !are_within(kLargestFusedShift, shift)) return false;
    scale_ = std::move(scale);
    shift_ = std::move(shift);
    advance(step);
    return true;
  }

  void take_affine_steps() {
    while (length_ < kLongestAffineChain && next() != nullptr && take_affine(*next())) {
    }
  }

  void take_residual() {
    Step* step = next();
    if (step == nullptr || !(step->node->is("Add") || step->node->is("Sum")) || step->node->inputs.size() != 2) return;
    const ValueId other = other_input(*step, value_);
    if (!rewriter_.is_float(other) || !rewriter_.rank(other) ||
        rewriter_.fact(other).shape != rewriter_.fact(value_).shape)
      return;
    if (const Tensor* constant = rewriter_.constant(other); constant != nullptr && !is_small_addend(*constant)) return;
    residual_ = other;
    advance(*step);
  }

  void take_activation() {
    Step* step = next();
    const std::optional<simd::Activation> found = step != nullptr ? activation_of(rewriter_, *step) : std::nullopt;
    if (!found) return;
    activation_ = *found;
    advance(*step);
  }

 private:
  Step* next() const { return rewriter_.sole_reader(value_); }

  // The constant's number for each channel, where it has one for each or one for all.
  std::optional<std::vector<double>> per_channel(ValueId value) const {
    const Tensor* tensor = rewriter_.constant(value);
    if (!rewriter_.is_float(value) || tensor == nullptr) return std::nullopt;
    if (tensor->rank() > rewriter_.rank(value_).value_or(trailing_axes_ + 1)) return std::nullopt;
    if (tensor->size() == 1) return std::vector(scale_.size(), tensor->double_at(0));
    const bool fits = tensor->size() == scale_.size() && tensor->rank() > trailing_axes_ &&
                      tensor->dim(-1 - trailing_axes_) == scale_.size();
    return fits ? std::optional(tensor->to_doubles()) : std::nullopt;
  }

  bool combine(const Step& step, std::vector<double>& scale, std::vector<double>& shift) const {
    const Node& node = *step.node;
    const bool ordered = (node.is("Sub") || node.is("Div")) && node.inputs[0] == value_;
    if (!ordered && !node.is("Add") && !node.is("Mul")) return false;
    const std::optional<std::vector<double>> operand = per_channel(other_input(step, value_));
    if (!operand) return false;
    const bool adds = node.is("Add") || node.is("Sub");
    for (size_t c = 0; c < scale.size(); ++c) {
      const double number = !ordered ? (*operand)[c] : adds ? -(*operand)[c] : 1 / (*operand)[c];
      const bool undoes_a_step = adds ? number != 0 && shift[c] == -number : std::abs(number) > kLargestFusedFactor;
      if (undoes_a_step) return false;
      if (!adds) scale[c] *= number;
      shift[c] = adds ? shift[c] + number : shift[c] * number;
    }
    return true;
  }

  bool normalize(const Step& step, std::vector<double>& scale, std::vector<double>& shift) const {
    const BatchNormAttributes attributes(Attributes(*step.node), *step.node);
    if (attributes.training || !attributes.spatial || rewriter_.rank(value_) != trailing_axes_ + 2) return false;
    std::vector<std::vector<double>> given;  // gain, bias, mean and variance
    for (size_t i = 1; i <= 4; ++i) {
      const Tensor* tensor = rewriter_.constant(input_of(step, i));
      if (tensor == nullptr || tensor->size() != scale.size() || !is_floating(tensor->type())) return false;
      given.push_back(tensor->to_doubles());
    }
    for (size_t c = 0; c < scale.size(); ++c) {
      const double factor = given[0][c] / std::sqrt(given[3][c] + attributes.epsilon);
      scale[c] *= factor;
      shift[c] = (shift[c] - given[2][c]) * factor + given[1][c];
    }
    return true;
  }

  const Rewriter& rewriter_;
  ValueId value_;
  int64_t trailing_axes_;
  std::vector<double> scale_, shift_;
  ValueId residual_ = kAbsent;
  simd::Activation activation_;
  Step* last_ = nullptr;
  int length_ = 0;
};

std::optional<EpilogueChain> chain_along(const Rewriter& rewriter, ValueId value, const Dim& channels,
                                         int64_t trailing_axes) {
  const int64_t count = channels.constant().value_or(0);
  if (count == 0 || count > kMostFusedChannels) return std::nullopt;
  return EpilogueChain(rewriter, value, count, trailing_axes);
}

std::optional<EpilogueChain> chain_along_axis_1(const Rewriter& rewriter, ValueId value) {
  const int64_t rank = rewriter.rank(value).value_or(0);
  return rank < 2 ? std::nullopt : chain_along(rewriter, value, (*rewriter.fact(value).shape)[1], rank - 2);
}

std::optional<EpilogueChain> chain_after_product(const Rewriter& rewriter, const Step& step) {
  const ValueId result = output_of(step);
  if (step.node->is("Conv") || step.node->is("ConvTranspose")) return chain_along_axis_1(rewriter, result);
  if (step.node->is("Gemm")) {
    if (rewriter.rank(result).value_or(0) == 0) return std::nullopt;
    return chain_along(rewriter, result, rewriter.fact(result).shape->back(), 0);
  }
  if (rewriter.rank(input_of(step, 1)).value_or(0) < 2) return std::nullopt;
  return chain_along(rewriter, result, rewriter.fact(input_of(step, 1)).shape->back(), 0);
}

// The kernels merge a product's own bias with the sums that follow it.
bool has_no_large_bias(const Rewriter& rewriter, const Step& product) {
  if (product.node->is("MatMulInteger") || !product.node->has_input(2)) return true;
  const Tensor* bias = rewriter.constant(input_of(product, 2));
  return bias != nullptr && is_small_addend(*bias, Attributes(*product.node).real("beta", 1));
}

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
  const auto shape = [op = step.op, residual = fused.residual](OpContext& context) {
    op->shape(context);
    context.set_type(0, DataType::kFloat32);
    if (!residual || context.shape(*residual) == context.output_shape(0)) return;
    fail("it cannot add {} to {}", text_of(context.shape(*residual)), text_of(context.output_shape(0)));
  };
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
