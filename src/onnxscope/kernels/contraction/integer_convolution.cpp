#include <algorithm>

#include "onnxscope/kernels/contraction/convolution.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/simd/integer_gemm.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

// ConvInteger, or with `quantized` QLinearConv.
class IntegerConvolution {
 public:
  IntegerConvolution(const KernelSetup& setup, bool quantized)
      : geometry_(setup.attributes(), false),
        quantized_(quantized),
        weights_(quantized ? 3 : 1),
        weight_zeros_(quantized ? 5 : 3) {
    require_bytes(setup, 0, 2);
    require_bytes(setup, weights_, weight_zeros_);
    if (!quantized) return;
    require_bytes(setup, 7, 7);
    for (const int scale : {1, 4, 6}) setup.require_type(scale, {DataType::kFloat32});
    setup.require_type(8, {DataType::kInt32});
  }

  void operator()(KernelCall& call) const {
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    const int64_t channels = y.dim(1), plane_size = y.size() / (y.dim(0) * channels);
    if (!quantized_) {
      return convolve(call, [&](int64_t plane, int64_t place, int32_t* sums, int64_t count) {
        std::copy_n(sums, count, y.mutable_data<int32_t>() + plane * plane_size + place);
      });
    }
    thread_local simd::Scratch scratch;
    const float* weight_scales = scales_of(&call.input(4), 0, channels, scratch);
    const float x_scale = *call.input(1).data<float>(), y_scale = *call.input(6).data<float>();
    const auto y_zero = static_cast<int32_t>(call.input(7).int_at(0));
    const int32_t* bias = call.has_input(8) ? call.input(8).data<int32_t>() : nullptr;
    convolve(call, [&](int64_t plane, int64_t place, int32_t* sums, int64_t count) {
      const int64_t channel = plane % channels;
      const float* levels =
          simd::scale_sums(sums, bias ? bias[channel] : 0, x_scale * weight_scales[channel] / y_scale, count);
      store_quantized(levels, y_zero, y, plane * plane_size + place, count);
    });
  }

 private:
  // The sink's rows are the planes of the output.
  void convolve(const KernelCall& call, simd::SumSink sink) const {
    const Tensor &x = call.input(0), &weights = call.input(weights_), &y = call.output(0);
    require(weights.size() > 0, "the input has no channels");
    const auto plan = geometry_.plan(x, weights);
    thread_local simd::Scratch centred, zeros;
    auto* values = centred.get<float>(x.size());
    load_quantized(x, 1, call.has_input(2) ? static_cast<int32_t>(call.input(2).int_at(0)) : 0, values);
    simd::Convolution c = plan->sizes(x, y);
    c.x = values;
    const int64_t depth = weights.size() / y.dim(1);
    const simd::ByteMatrix filters{weights.data<uint8_t>(), depth, false, weights.type() == DataType::kInt8,
                                   zero_points_of(call.optional_input(weight_zeros_), 0, y.dim(1), zeros)};

    constexpr int64_t kExactInFloat32 = (1 << 24) / (255 * 255);
    if (simd::is_depthwise(c) && depth <= kExactInFloat32) return convolve_as_floats(c, *plan->layout, filters, sink);
    const simd::PatchSource source(c, *plan->layout);
    for (int64_t i = 0; i < c.batch * c.groups; ++i) {
      simd::ByteMatrix group = filters;
      group.data += i % c.groups * c.outputs * depth;
      group.zero_points += i % c.groups * c.outputs;
      simd::integer_gemm({c.outputs, plan->layout->output_size, depth, group, source.patches(i)},
                         [&](int64_t row, int64_t column, int32_t* sums, int64_t count) {
                           sink(i * c.outputs + row, column, sums, count);
                         });
    }
  }

  static void convolve_as_floats(simd::Convolution c, const simd::PaddedLayout& layout, simd::ByteMatrix filters,
                                 simd::SumSink sink) {
    const int64_t channels = c.groups * c.outputs, size = layout.output_size;
    thread_local simd::Scratch centred, results;
    auto* weights = centred.get<float>(channels * filters.stride);
    for (int64_t i = 0; i < channels * filters.stride; ++i) {
      const int level = filters.is_signed ? int{static_cast<int8_t>(filters.data[i])} : int{filters.data[i]};
      const int64_t channel = i / filters.stride;
      weights[i] = static_cast<float>(level - filters.zero_points[channel]);
    }
    c.weights = weights;
    c.y = results.get<float>(c.batch * channels * size);
    simd::convolve(c, layout);
    parallel_for("round sums", c.batch * channels, ceil_div(16384, size), [&](int64_t begin, int64_t end) {
      thread_local simd::Scratch scratch;
      auto* sums = scratch.get<int32_t>(size);
      for (int64_t plane = begin; plane < end; ++plane) {
        std::copy_n(c.y + plane * size, size, sums);
        sink(plane, 0, sums, size);
      }
    });
  }

  ConvolutionGeometry geometry_;
  bool quantized_;
  int weights_, weight_zeros_;
};

Kernel make_conv_integer(KernelSetup& setup) { return shared_kernel<IntegerConvolution>(setup, false); }
Kernel make_qlinear_conv(KernelSetup& setup) { return shared_kernel<IntegerConvolution>(setup, true); }

}  // namespace

void add_integer_convolution_kernels(KernelTable& table) {
  table.add({kOnnx, "ConvInteger", make_conv_integer});
  table.add({kOnnx, "QLinearConv", make_qlinear_conv});
  table.add({kMicrosoft, "QLinearConv", make_qlinear_conv});
}

}  // namespace onnxscope
