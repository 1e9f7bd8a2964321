#include "onnxscope/kernels/elementwise/channel_affine.h"

#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {

Kernel make_channel_affine(std::vector<float> scale, std::vector<float> shift, simd::Activation activation) {
  return [scale = std::move(scale), shift = std::move(shift), activation](KernelCall& call) {
    constexpr int64_t kGrainElements = 1 << 14;
    const Tensor& x = call.input(0);
    if (x.size() == 0) return;
    const AxisSplit split(x.shape(), 1);
    require(split.extent == scale.size(), "its input has {} channels, but {} are expected", split.extent, scale.size());
    auto* y = call.output(0).mutable_data<float>();
    parallel_for("scale and shift", split.outer * split.extent, ceil_div(kGrainElements, split.inner),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t plane = begin; plane < end; ++plane) {
                     const int64_t channel = plane % split.extent, at = plane * split.inner;
                     simd::scale_shift(x.data<float>() + at, scale[channel], shift[channel], y + at, split.inner,
                                       activation);
                   }
                 });
  };
}

}  // namespace onnxscope
