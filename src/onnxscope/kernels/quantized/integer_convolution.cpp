#include <algorithm>

#include "onnxscope/kernels/contraction/convolution.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/quantized/byte_filters.h"
#include "onnxscope/kernels/quantized/fused.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/strided.h"

namespace onnxscope {
namespace {

class PixelGeometry {
 public:
  explicit PixelGeometry(const Attributes& attributes) : window_(attributes), groups_(attributes.integer("group", 1)) {
    if (attributes.flag("channels_last")) unsupported("no kernel takes the channels last");
  }

  // Where float32 holds every sum exactly, and its stencil serves.
  bool suits_floats(const Tensor& weights) const {
    constexpr int64_t kMostExactTaps = (1 << 24) / (255 * 255);
    return weights.rank() > 2 && weights.size() > 0 && weights.dim(1) == 1 && weights.dim(0) <= 4 * groups_ &&
           weights.size() / weights.dim(0) <= kMostExactTaps;
  }

  ByteFilters pack(const Tensor& weights, const int32_t* zero_points) const {
    require(weights.rank() > 2 && weights.size() > 0 && groups_ > 0 && weights.dim(0) % groups_ == 0,
            "weights of shape {} do not make {} group(s) of filters", text_of(weights.shape()), groups_);
    return {weights, zero_points, groups_, window_};
  }

  std::shared_ptr<const simd::PixelLayout> layout(const Tensor& pixels, const Tensor& weights) const {
    return layouts_.get(pixels.shape(), weights.shape(), [&] {
      const Images images(to_dims(pixels.shape()), true);
      return simd::PixelLayout(sliding_axes(window_.slide(images.spatial, spatial_dims(weights.shape()))));
    });
  }

 private:
  WindowAttributes window_;
  int64_t groups_;
  PlanCache<simd::PixelLayout> layouts_;
};

class PixelConvolution {
 public:
  PixelConvolution(KernelSetup& setup, const QuantizedProduct& product)
      : geometry_(setup.attributes()),
        filters_(geometry_.pack(*setup.constant(1), product.weight_zeros.data())),
        x_(product.x),
        finisher_(product.requantization) {
    setup.mark_packed(1);
  }

  void operator()(KernelCall& call) const {
    const Tensor& x = call.input(0);
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    filters_.convolve(*geometry_.layout(x, call.input(1)), x, x_, finisher_.bias(), finisher_.sink(call, y));
  }

 private:
  PixelGeometry geometry_;
  ByteFilters filters_;
  ByteScale x_;
  SumFinisher finisher_;
};

// ConvInteger, or with `quantized` a QLinearConv that was not fused. It turns the channels last and back by itself.
// For a depthwise convolution that would take longer than the arithmetic, which is therefore done in floats.
class IntegerConvolution {
 public:
  IntegerConvolution(KernelSetup& setup, bool quantized)
      : geometry_(setup.attributes()),
        planes_(setup.attributes(), false),
        quantized_(quantized),
        weights_(quantized ? 3 : 1),
        weight_zeros_(quantized ? 5 : 3) {
    require_bytes(setup, 0, 2);
    require_bytes(setup, weights_, weight_zeros_);
    const Tensor *weights = setup.constant(weights_), *zero_points = setup.constant(weight_zeros_);
    if (weights != nullptr && weights->size() > 0 && !geometry_.suits_floats(*weights) &&
        (zero_points != nullptr || !setup.has_input(weight_zeros_))) {
      filters_ = pack(*weights, zero_points);
      setup.mark_packed(weights_);
    }
    if (!quantized) return;
    require_bytes(setup, 7, 7);
    for (const int scale : {1, 4, 6}) setup.require_type(scale, {DataType::kFloat32});
    setup.require_type(8, {DataType::kInt32});
  }

  void operator()(KernelCall& call) const {
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    if (call.input(0).size() > 0 && geometry_.suits_floats(call.input(weights_))) return convolve_planes(call);
    Tensor pixels(y.type(), {y.dim(0), y.size() / (y.dim(0) * y.dim(1)), y.dim(1)});
    if (quantized_) {
      const SumFinisher finisher(requantization_of(call));
      convolve(call, finisher.bias(), finisher.sink(call, pixels));
    } else {
      convolve(call, nullptr, {simd::ToIntegers{pixels.mutable_data<int32_t>()}, y.dim(1)});
    }
    transpose_into(pixels, {{0, 2, 1}}, y);
  }

 private:
  ByteFilters pack(const Tensor& weights, const Tensor* zero_points) const {
    thread_local simd::Scratch scratch;
    return geometry_.pack(weights, zero_points_of(zero_points, 0, weights.rank() > 0 ? weights.dim(0) : 0, scratch));
  }

  static Requantization requantization_of(const KernelCall& call) {
    const int64_t channels = call.output(0).dim(1);
    thread_local simd::Scratch scratch;
    const float* weight_scales = scales_of(&call.input(4), 0, channels, scratch);
    Requantization made{.real = {.scale = {weight_scales, weight_scales + channels}},
                        .result = ByteScale{call.output(0).type(), *call.input(6).data<float>(),
                                            static_cast<int32_t>(call.input(7).int_at(0))}};
    for (float& scale : made.real.scale) scale *= *call.input(1).data<float>();
    if (call.has_input(8)) made.bias.assign(call.input(8).data<int32_t>(), call.input(8).data<int32_t>() + channels);
    return made;
  }

  void convolve(const KernelCall& call, const int32_t* bias, const simd::SumSink& sink) const {
    const Tensor& weights = call.input(weights_);
    const Tensor x = transposed(call.input(0), channels_to_last(call.input(0).rank()));
    const ByteScale of_x{x.type(), 1, x_zero_of(call)};
    const auto layout = geometry_.layout(x, weights);
    if (filters_) return filters_->convolve(*layout, x, of_x, bias, sink);
    pack(weights, call.optional_input(weight_zeros_)).convolve(*layout, x, of_x, bias, sink);
  }

  void convolve_planes(const KernelCall& call) const {
    const Tensor &x = call.input(0), &weights = call.input(weights_);
    Tensor& y = call.output(0);
    const int64_t channels = y.dim(1), taps = weights.size() / channels, size = y.size() / (y.dim(0) * channels);
    thread_local simd::Scratch scratch, of_zeros;
    auto *centred = scratch.get<float>(x.size() + weights.size() + y.size()), *filters = centred + x.size();
    load_quantized(x, 1, x_zero_of(call), centred);
    load_quantized(weights, 1, 0, filters);
    const int32_t* zeros = zero_points_of(call.optional_input(weight_zeros_), 0, channels, of_zeros);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap) filters[channel * taps + tap] -= static_cast<float>(zeros[channel]);
    }
    const auto plan = planes_.plan(x, weights);
    simd::Convolution c = plan->sizes(x, y);
    c.x = centred;
    c.weights = filters;
    c.y = filters + weights.size();
    simd::convolve(c, *plan->layout);
    if (!quantized_) return static_cast<void>(std::copy_n(c.y, y.size(), y.mutable_data<int32_t>()));

    const Requantization made = requantization_of(call);
    for_each_row("round sums", y.dim(0) * channels, size, [&](int64_t plane) {
      float* sums = c.y + plane * size;
      if (!made.bias.empty())
        simd::binary_right_scalar(simd::Binary::kAdd, sums, static_cast<float>(made.bias[plane % channels]), sums,
                                  size);
      simd::binary_right_scalar(simd::Binary::kMul, sums, made.real.scale[plane % channels] / made.result->scale, sums,
                                size);
      store_quantized(sums, made.result->zero_point, y, plane * size, size);
    });
  }

  static int32_t x_zero_of(const KernelCall& call) {
    return call.has_input(2) ? static_cast<int32_t>(call.input(2).int_at(0)) : 0;
  }

  PixelGeometry geometry_;
  ConvolutionGeometry planes_;
  bool quantized_;
  int weights_, weight_zeros_;
  std::optional<ByteFilters> filters_;
};

Kernel make_conv_integer(KernelSetup& setup) { return shared_kernel<IntegerConvolution>(setup, false); }
Kernel make_qlinear_conv(KernelSetup& setup) { return shared_kernel<IntegerConvolution>(setup, true); }

}  // namespace

Kernel make_quantized_conv(KernelSetup& setup, const QuantizedProduct& product) {
  return shared_kernel<PixelConvolution>(setup, product);
}

void add_integer_convolution_kernels(KernelTable& table) {
  table.add({kOnnx, "ConvInteger", make_conv_integer});
  table.add({kOnnx, "QLinearConv", make_qlinear_conv});
  table.add({kMicrosoft, "QLinearConv", make_qlinear_conv});
}

}  // namespace onnxscope
