#include "onnxscope/kernels/contraction/convolution.h"

#include <algorithm>

#include "onnxscope/base/os/fork.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/simd/stencil.h"
#include "onnxscope/kernels/simd/winograd.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

// With no input to sum over, only the terms that are added remain.
void convolve_nothing(const simd::Convolution& c, const Tensor& y) {
  const int64_t channels = y.dim(1), plane = y.size() / (y.dim(0) * channels);
  for (int64_t i = 0; i < y.size(); i += plane) std::fill_n(c.y + i, plane, c.bias ? c.bias[i / plane % channels] : 0);
  if (c.residual) simd::binary(simd::Binary::kAdd, c.y, c.residual, c.y, y.size());
  simd::unary(c.activation, c.y, c.y, y.size());
}

class FloatConvolution {
 public:
  FloatConvolution(KernelSetup& setup, Fused fused, bool transposed)
      : geometry_(setup.attributes(), transposed), fused_(std::move(fused)), weights_(take_weights(setup, 1)) {
    if (weights_ && weights_->type() != DataType::kFloat32) weights_ = convert(*weights_, DataType::kFloat32);
  }

  void operator()(KernelCall& call) {
    const Tensor &x = call.input(0), &weights = weights_ ? *weights_ : call.input(1);
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    const auto plan = geometry_.plan(x, weights);
    const ChannelTerms terms(fused_, fused_.residual == 2 ? nullptr : floats_or_null(call, 2), y.dim(1));
    simd::Convolution c = plan->sizes(x, y);
    c.x = x.data<float>();
    c.weights = weights.data<float>();
    c.y = y.mutable_data<float>();
    c.scale = terms.scale;
    c.bias = terms.shift;
    c.residual = floats_or_null(call, fused_.residual);
    c.activation = fused_.activation;

    if (x.size() == 0) return convolve_nothing(c, y);
    if (const int tile = weights_ && !geometry_.is_transposed() ? simd::winograd_tile(c) : 0; tile != 0) {
      call.executed_macs = winograd_filter(c, tile).convolve(c);
      return;
    }
    (geometry_.is_transposed() ? simd::convolve_transposed : simd::convolve)(c, *plan->layout);
  }

 private:
  // The best tile depends on the input's size, so the weights are transformed when that is known.
  const simd::WinogradFilter& winograd_filter(const simd::Convolution& c, int tile) {
    std::optional<simd::WinogradFilter>& filter = filters_[tile == 2 ? 0 : 1];
    if (const std::lock_guard lock(mutex_); filter) return *filter;
    simd::WinogradFilter transformed(c, tile);  // in parallel, and so without the lock
    release_mapped_pages(weights_->bytes());
    const std::lock_guard lock(mutex_);
    if (!filter) filter.emplace(std::move(transformed));
    return *filter;
  }

  ConvolutionGeometry geometry_;
  Fused fused_;
  std::optional<Tensor> weights_;
  ForkSafeMutex mutex_;
  std::optional<simd::WinogradFilter> filters_[2];
};

class DoubleConvolution {
 public:
  DoubleConvolution(const KernelSetup& setup, bool transposed) : geometry_(setup.attributes(), transposed) {}

  void operator()(KernelCall& call) const {
    const Tensor &x = call.input(0), &weights = call.input(1);
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    const auto plan = geometry_.plan(x, weights);
    const simd::Convolution c = plan->sizes(x, y);
    const int64_t planes = y.dim(0) * y.dim(1), y_size = y.size() / planes;
    const int64_t taps = volume(c.axes, &simd::SlidingAxis::taps);
    parallel_for("float64 convolution", planes, 1, [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin; plane < end; ++plane) {
        const int64_t channel = plane % y.dim(1), group = channel / c.outputs;
        double* sums = y.mutable_data<double>() + plane * y_size;
        std::fill_n(sums, y_size, call.has_input(2) ? call.input(2).data<double>()[channel] : 0);
        for (int64_t i = 0; i < c.inputs; ++i) {
          const int64_t filter = geometry_.is_transposed() ? (group * c.inputs + i) * c.outputs + channel % c.outputs
                                                           : channel * c.inputs + i;
          const int64_t start = (plane / c.outputs * c.inputs + i) * (x.size() / (x.dim(0) * x.dim(1)));
          accumulate(c.axes, x.data<double>() + start, weights.data<double>() + filter * taps, sums);
        }
      }
    });
  }

 private:
  void accumulate(simd::SlidingAxes axes, const double* x, const double* filter, double* y) const {
    simd::for_each_tap_run(axes, [&](const simd::TapRun& run) {
      for (int64_t i = 0; i < run.count; ++i) {
        int64_t from = run.input + i * axes.back().stride, to = run.output + i;
        if (geometry_.is_transposed()) std::swap(from, to);
        y[to] += filter[run.tap] * x[from];
      }
    });
  }

  ConvolutionGeometry geometry_;
};

Kernel make_convolution(KernelSetup& setup, const Fused& fused, bool transposed) {
  using enum DataType;
  require_one_type(setup, 3, fused, {kFloat32, kFloat16, kBfloat16, kFloat64});
  if (setup.type(0) == kFloat64) return shared_kernel<DoubleConvolution>(setup, transposed);
  Kernel kernel = shared_kernel<FloatConvolution>(setup, fused, transposed);
  return in_float32(setup, std::move(kernel));
}

Kernel make_fused_conv(KernelSetup& setup) {
  std::vector<float> parameters = setup.attributes().reals("activation_params");
  parameters.resize(2);
  Fused fused{.activation = named_activation(setup.attributes(), parameters[0], parameters[1])};
  if (setup.has_input(3)) fused.residual = 3;
  return make_conv(setup, fused);
}

// A depthwise convolution over the history followed by the input.
Kernel make_causal_conv(KernelSetup& setup) {
  using enum DataType;
  require_one_type(setup, 4, {}, {kFloat32, kFloat16, kBfloat16});
  if (setup.attributes().integer("ndim", 1) != 1 || setup.node().has_output(2))
    unsupported("no kernel takes this form of state");
  const int64_t dilation = setup.attributes().integer("dilation", 1);
  const bool silu = setup.attributes().choice("activation", {"none", "silu", "swish"}) != 0;
  return in_float32(setup, [=](KernelCall& call) {
    const Tensor &x = call.input(0), &weights = call.input(1);
    require(x.rank() == 3 && weights.rank() == 3, "the input and the weights must have rank 3");
    const int64_t rows = x.dim(0) * x.dim(1), length = x.dim(2), history = checked_mul(weights.dim(2) - 1, dilation);
    const int64_t joined_length = checked_add(history, length);
    const float* past = floats_or_null(call, 3);
    thread_local simd::Scratch scratch;
    auto* joined = scratch.get<float>(checked_mul(rows, joined_length));
    for (int64_t row = 0; row < rows && joined_length > 0; ++row) {
      float* line = joined + row * joined_length;
      past ? std::copy_n(past + row * history, history, line) : std::fill_n(line, history, 0.F);
      std::copy_n(x.data<float>() + row * length, length, line + history);
      if (call.has_output(1)) std::copy_n(line + length, history, call.output(1).mutable_data<float>() + row * history);
    }
    if (x.size() == 0) return;
    const simd::SlidingAxis axis{
        .input = joined_length, .output = length, .taps = weights.dim(2), .dilation = dilation};
    simd::slide(simd::PaddedLayout({&axis, 1}), {.x = joined,
                                                 .y = call.output(0).mutable_data<float>(),
                                                 .planes = rows,
                                                 .weights = weights.data<float>(),
                                                 .channels = x.dim(1),
                                                 .bias = floats_or_null(call, 2),
                                                 .activation = {silu ? simd::Unary::kSilu : simd::Unary::kIdentity}});
  });
}

}  // namespace

ConvolutionGeometry::ConvolutionGeometry(const Attributes& attributes, bool transposed)
    : window_(attributes), groups_(attributes.integer("group", 1)), transposed_(transposed) {
  if (attributes.flag("channels_last")) unsupported("no kernel takes the channels last");
}

std::shared_ptr<const ConvolutionGeometry::Plan> ConvolutionGeometry::plan(const Tensor& x,
                                                                           const Tensor& weights) const {
  return plans_.get(x.shape(), weights.shape(), [&] {
    const Dims input = spatial_dims(x.shape()), taps = spatial_dims(weights.shape());
    Plan made{groups_, sliding_axes(transposed_ ? window_.slide_transposed(input, taps) : window_.slide(input, taps))};
    if (weights.size() > 0 && x.size() > 0) made.layout.emplace(made.axes);
    return made;
  });
}

simd::Convolution ConvolutionGeometry::Plan::sizes(const Tensor& x, const Tensor& y) const {
  return {.batch = x.dim(0), .groups = groups, .inputs = x.dim(1) / groups, .outputs = y.dim(1) / groups, .axes = axes};
}

Kernel make_conv(KernelSetup& setup, const Fused& fused) { return make_convolution(setup, fused, false); }
Kernel make_conv_transpose(KernelSetup& setup, const Fused& fused) { return make_convolution(setup, fused, true); }

void add_convolution_kernels(KernelTable& table) {
  table.add({kOnnx, "Conv", [](KernelSetup& setup) { return make_conv(setup, {}); }});
  table.add({kOnnx, "ConvTranspose", [](KernelSetup& setup) { return make_conv_transpose(setup, {}); }});
  table.add({kOnnx, "CausalConvWithState", make_causal_conv});
  table.add({kMicrosoft, "CausalConvWithState", make_causal_conv});
  table.add({kMicrosoft, "FusedConv", make_fused_conv});
}

}  // namespace onnxscope
