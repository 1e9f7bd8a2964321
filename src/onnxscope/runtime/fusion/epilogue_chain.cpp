#include "onnxscope/runtime/fusion/epilogue_chain.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "onnxscope/ops/normalization.h"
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

std::optional<EpilogueChain> chain_along(const Rewriter& rewriter, ValueId value, const Dim& channels,
                                         int64_t trailing_axes) {
  const int64_t count = channels.constant().value_or(0);
  if (count == 0 || count > kMostFusedChannels) return std::nullopt;
  return EpilogueChain(rewriter, value, count, trailing_axes);
}

}  // namespace

void EpilogueChain::advance(Step& step) {
  last_ = &step;
  value_ = output_of(step);
  ++length_;
}

bool EpilogueChain::take_affine(Step& step) {
  std::vector<double> scale = scale_, shift = shift_;
  const bool taken = step.node->is("BatchNormalization") ? normalize(step, scale, shift) : combine(step, scale, shift);
  if (!taken || !are_within(kLargestFusedFactor, scale) || !are_within(kLargestFusedShift, shift)) return false;
  scale_ = std::move(scale);
  shift_ = std::move(shift);
  advance(step);
  return true;
}

void EpilogueChain::take_affine_steps() {
  while (length_ < kLongestAffineChain && next() != nullptr && take_affine(*next())) {
  }
}

void EpilogueChain::take_residual() {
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

void EpilogueChain::take_activation() {
  Step* step = next();
  const std::optional<simd::Activation> found = step != nullptr ? activation_of(rewriter_, *step) : std::nullopt;
  if (!found) return;
  activation_ = *found;
  advance(*step);
}

std::optional<std::vector<double>> EpilogueChain::per_channel(ValueId value) const {
  const Tensor* tensor = rewriter_.constant(value);
  if (!rewriter_.is_float(value) || tensor == nullptr) return std::nullopt;
  if (tensor->rank() > rewriter_.rank(value_).value_or(trailing_axes_ + 1)) return std::nullopt;
  if (tensor->size() == 1) return std::vector(scale_.size(), tensor->double_at(0));
  const bool fits = tensor->size() == scale_.size() && tensor->rank() > trailing_axes_ &&
                    tensor->dim(-1 - trailing_axes_) == scale_.size();
  return fits ? std::optional(tensor->to_doubles()) : std::nullopt;
}

bool EpilogueChain::combine(const Step& step, std::vector<double>& scale, std::vector<double>& shift) const {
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

bool EpilogueChain::normalize(const Step& step, std::vector<double>& scale, std::vector<double>& shift) const {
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

bool has_no_large_bias(const Rewriter& rewriter, const Step& product) {
  if (product.node->is("MatMulInteger") || !product.node->has_input(2)) return true;
  const Tensor* bias = rewriter.constant(input_of(product, 2));
  return bias != nullptr && is_small_addend(*bias, Attributes(*product.node).real("beta", 1));
}

ShapeRule adding_input(std::optional<int> residual, ShapeRule rule) {
  return [residual, rule = std::move(rule)](OpContext& context) {
    rule(context);
    if (!residual || context.shape(*residual) == context.output_shape(0)) return;
    fail("it cannot add {} to {}", text_of(context.shape(*residual)), text_of(context.output_shape(0)));
  };
}

}  // namespace onnxscope
