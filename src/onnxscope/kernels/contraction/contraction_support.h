#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "onnxscope/base/os/fork.h"
#include "onnxscope/kernels/contraction/contraction.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/sliding.h"
#include "onnxscope/ops/window.h"

// What the kernels of convolutions, pools and matrix products share.
namespace onnxscope {

// Remembers what was worked out from the last pair of shapes, so that a steady run repeats none of it.
template <class Plan>
class PlanCache {
 public:
  template <class Make>
  std::shared_ptr<const Plan> get(const Shape& first, const Shape& second, const Make& make) const {
    const std::lock_guard lock(mutex_);
    if (!plan_ || first != first_ || second != second_) {
      plan_ = std::make_shared<const Plan>(make());
      first_ = first;
      second_ = second;
    }
    return plan_;
  }

 private:
  mutable ForkSafeMutex mutex_;
  mutable Shape first_, second_;
  mutable std::shared_ptr<const Plan> plan_;
};

// A Kernel is copied, and locks are not.
template <class Implementation, class... Arguments>
Kernel shared_kernel(Arguments&&... arguments) {
  return [shared = std::make_shared<Implementation>(std::forward<Arguments>(arguments)...)](KernelCall& call) {
    (*shared)(call);
  };
}

// For shapes that a rule has accepted.
int64_t number_of(const Dim& dim);
Dims spatial_dims(const Shape& shape);
std::vector<simd::SlidingAxis> sliding_axes(const WindowAxes& axes);

// Inputs [0, count) and the fused residual must have one type, of those given.
void require_one_type(const KernelSetup& setup, int count, const Fused& fused, std::initializer_list<DataType> types);
void require_bytes(const KernelSetup& setup, int values, int zero_points);

// Takes over a constant. It keeps its type, and stays where it lies, at any address.
std::optional<Tensor> take_weights(KernelSetup& setup, int index);
const float* floats_or_null(const KernelCall& call, std::optional<int> index);

// From the attribute "activation" of onnxruntime's fused operators.
simd::Activation named_activation(const Attributes& attributes, float alpha, float beta);

// `fused` applied after a bias, as one factor and one addend for each channel. Either may be null.
struct ChannelTerms {
  ChannelTerms(const Fused& fused, const float* bias, int64_t channels);

  const float* scale;
  const float* shift;  // may lie in the thread's working memory
};

// A quantisation parameter has one value, one for each line of a matrix, or one for each line of each matrix in a
// batch. These give the values for the lines of one matrix: 0 and 1 where there is no such parameter.
const int32_t* zero_points_of(const Tensor* parameter, int64_t matrix, int64_t lines, simd::Scratch& scratch);
const float* scales_of(const Tensor* parameter, int64_t matrix, int64_t lines, simd::Scratch& scratch);

// Rounds and saturates values that are in units of y's scale already.
void store_quantized(const float* values, int32_t zero_point, Tensor& y, int64_t start, int64_t count);
// The elements of an 8-bit tensor, less the zero point, times the scale.
void load_quantized(const Tensor& x, float scale, int32_t zero_point, float* values);

}  // namespace onnxscope
