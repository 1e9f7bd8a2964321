#include <algorithm>
#include <array>

#include "onnxscope/kernels/contraction/contraction_support.h"
#include "onnxscope/kernels/quantized/fused.h"
#include "onnxscope/kernels/reduction/pooling.h"
#include "onnxscope/kernels/simd/byte_stencil.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

class PixelPool {
 public:
  using Fold = simd::ByteStencil::Fold;

  PixelPool(const KernelSetup& setup, Fold fold, ByteScale x, ByteScale y)
      : window_(setup.attributes()),
        counts_padding_(setup.attributes().flag("count_include_pad")),
        fold_(fold),
        x_(x),
        y_(y) {
    setup.attributes().ignore({"storage_order"});
  }

  void operator()(KernelCall& call) const {
    const Tensor& x = call.input(0);
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    const auto plan = plans_.get(x.shape(), y.shape(), [&] { return plan_for(x); });
    simd::SumSink sink = plan->finisher.sink(call, y);
    if (fold_ == Fold::kSum) sink.row_scales = plan->shares.data();
    const int32_t padding = fold_ == Fold::kSum ? x_.unsigned_zero() : 0;
    const uint8_t* pixels = plan->layout.padded(x.data<uint8_t>(), x_.is_signed(), x.dim(0), x.dim(-1), padding);
    simd::slide(plan->layout, {fold_, pixels, x.dim(0), x.dim(-1), nullptr, plan->offsets.data(), sink});
  }

 private:
  struct Plan {
    simd::PixelLayout layout;
    SumFinisher finisher;
    std::vector<int32_t> offsets;
    std::vector<float> shares;  // an average's, for each pixel of the result
  };

  Plan plan_for(const Tensor& x) const {
    const WindowAxes axes = window_.slide(Images(to_dims(x.shape()), true).spatial, to_dims(window_.kernel_shape));
    Plan plan{simd::PixelLayout(sliding_axes(axes)),
              SumFinisher({.real = {.scale = std::vector(x.dim(-1), x_.scale)}, .result = y_})};
    const auto terms = static_cast<int32_t>(fold_ == Fold::kSum ? plan.layout.taps.size() : 1);
    plan.offsets.assign(x.dim(-1) + simd::kWidestVector, -terms * x_.unsigned_zero());
    const std::vector<double> divisors = average_divisors(axes, counts_padding_);
    for (int64_t image = 0; image < x.dim(0); ++image) {
      for (const double divisor : divisors) plan.shares.push_back(static_cast<float>(1 / divisor));
    }
    return plan;
  }

  WindowAttributes window_;
  bool counts_padding_;
  Fold fold_;
  ByteScale x_, y_;
  PlanCache<Plan> plans_;
};

constexpr int64_t kAveragedAtOnce = 256;

}  // namespace

Kernel make_quantized_max_pool(KernelSetup& setup, ByteScale x, ByteScale y) {
  return shared_kernel<PixelPool>(setup, PixelPool::Fold::kMaximum, x, y);
}

Kernel make_quantized_average_pool(KernelSetup& setup, ByteScale x, ByteScale y) {
  return shared_kernel<PixelPool>(setup, PixelPool::Fold::kSum, x, y);
}

Kernel make_quantized_global_average_pool(KernelSetup& /*setup*/, ByteScale x, ByteScale y) {
  return [x, y](KernelCall& call) {
    const Tensor& images = call.input(0);
    Tensor& means = call.output(0);
    if (means.size() == 0) return;
    const int64_t channels = images.dim(-1), pixels = images.size() / means.size();
    const int64_t pieces = ceil_div(channels, kAveragedAtOnce);
    const double factor = double{x.scale} / y.scale / static_cast<double>(pixels);
    parallel_for(
        "global byte pool", images.dim(0) * pieces, ceil_div(1024, pixels + 1), [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const int64_t image = i / pieces, first = i % pieces * kAveragedAtOnce;
            const int64_t count = std::min(kAveragedAtOnce, channels - first);
            std::array<int64_t, kAveragedAtOnce> totals;
            simd::sum_pixels(images.data<uint8_t>() + image * pixels * channels + first, x.is_signed(), pixels,
                             channels, {totals.data(), static_cast<size_t>(count)});
            std::array<float, kAveragedAtOnce> steps;
            for (int64_t j = 0; j < count; ++j)
              steps[j] = static_cast<float>(static_cast<double>(totals[j] - pixels * x.unsigned_zero()) * factor);
            store_quantized(steps.data(), y.zero_point, means, image * channels + first, count);
          }
        });
  };
}

}  // namespace onnxscope
