#pragma once

#include <optional>
#include <vector>

#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/runtime/fusion/rewriter.h"

namespace onnxscope {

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

  void advance(Step& step);
  bool take_affine(Step& step);
  void take_affine_steps();
  void take_residual();
  void take_activation();

 private:
  Step* next() const { return rewriter_.sole_reader(value_); }

  // The constant's number for each channel, where it has one for each or one for all.
  std::optional<std::vector<double>> per_channel(ValueId value) const;
  bool combine(const Step& step, std::vector<double>& scale, std::vector<double>& shift) const;
  bool normalize(const Step& step, std::vector<double>& scale, std::vector<double>& shift) const;

  const Rewriter& rewriter_;
  ValueId value_;
  int64_t trailing_axes_;
  std::vector<double> scale_, shift_;
  ValueId residual_ = kAbsent;
  simd::Activation activation_;
  Step* last_ = nullptr;
  int length_ = 0;
};

// Nothing where the number of channels is not known.
std::optional<EpilogueChain> chain_along_axis_1(const Rewriter& rewriter, ValueId value);
std::optional<EpilogueChain> chain_after_product(const Rewriter& rewriter, const Step& step);

// The kernels merge a product's own bias with the sums that follow it.
bool has_no_large_bias(const Rewriter& rewriter, const Step& product);

// The rule, and a check that the residual input, if there is one, has the shape of the result.
ShapeRule adding_input(std::optional<int> residual, ShapeRule rule);

}  // namespace onnxscope
