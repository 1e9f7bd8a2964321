#include <algorithm>
#include <cmath>

#include "onnxscope/kernels/contraction/convolution.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

// The four pixels around a point, each with its share. Those outside the plane have none.
struct BilinearSample {
  BilinearSample(float y, float x, float weight, int64_t height, int64_t width) {
    if (!(y > -1 && y < static_cast<float>(height) && x > -1 && x < static_cast<float>(width))) return;
    const float top = std::floor(y), left = std::floor(x);
    for (int i = 0; i < 4; ++i) {
      const int64_t row = static_cast<int64_t>(top) + i / 2, column = static_cast<int64_t>(left) + i % 2;
      if (row < 0 || row >= height || column < 0 || column >= width) continue;
      places[count] = row * width + column;
      shares[count++] = weight * (i / 2 ? y - top : 1 - (y - top)) * (i % 2 ? x - left : 1 - (x - left));
    }
  }

  float of(const float* plane) const {
    float sum = 0;
    for (int i = 0; i < count; ++i) sum += plane[places[i]] * shares[i];
    return sum;
  }

  int count = 0;
  int64_t places[4] = {};
  float shares[4] = {};
};

// For a run of outputs at a time, the patches are sampled into a matrix that the weights then multiply.
class DeformableConvolution {
 public:
  explicit DeformableConvolution(const KernelSetup& setup)
      : geometry_(setup.attributes(), false), offset_groups_(setup.attributes().integer("offset_group", 1)) {}

  void operator()(KernelCall& call) const {
    constexpr int64_t kRun = 96;
    const Tensor &x = call.input(0), &weights = call.input(1);
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    if (x.rank() != 4) unsupported("no kernel deforms {} spatial axes", x.rank() - 2);
    const auto plan = geometry_.plan(x, weights);
    const simd::Convolution c = plan->sizes(x, y);
    const int64_t places = y.dim(2) * y.dim(3), runs = ceil_div(places, kRun), depth = weights.size() / y.dim(1);
    parallel_for("deformable convolution", c.batch * runs, 1, [&](int64_t begin, int64_t end) {
      thread_local simd::Scratch scratch;
      auto* patches = scratch.get<float>(c.groups * depth * kRun);
      for (int64_t i = begin; i < end; ++i) {
        const int64_t image = i / runs, first = i % runs * kRun, count = std::min(kRun, places - first);
        for (int64_t j = 0; j < count; ++j) sample_patch(call, c.axes, image, first + j, patches + j, kRun);
        for (int64_t group = 0, channel = 0; group < c.groups; ++group, channel += c.outputs) {
          simd::gemm_serial({c.outputs,
                             count,
                             depth,
                             {weights.data<float>() + channel * depth, depth},
                             simd::Matrix{patches + group * depth * kRun, kRun},
                             y.mutable_data<float>() + (image * y.dim(1) + channel) * places + first,
                             places,
                             {.row_bias = simd::advance(floats_or_null(call, 3), channel)}});
        }
      }
    });
  }

 private:
  void sample_patch(const KernelCall& call, simd::SlidingAxes axes, int64_t image, int64_t place, float* patch,
                    int64_t stride) const {
    const simd::SlidingAxis &down = axes[0], &across = axes[1];
    const int64_t taps = down.taps * across.taps, places = down.output * across.output;
    const int64_t channels = call.input(0).dim(1), sharing = channels / offset_groups_;
    const float* x = call.input(0).data<float>() + image * channels * down.input * across.input;
    const float *offsets = call.input(2).data<float>(), *mask = floats_or_null(call, 4);
    const auto undeformed = [](const simd::SlidingAxis& axis, int64_t output, int64_t tap) {
      return static_cast<float>(output * axis.stride + tap * axis.dilation - axis.pad);
    };
    for (int64_t group = 0; group < offset_groups_; ++group) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t field = (image * offset_groups_ + group) * taps + tap;
        const BilinearSample sample(
            undeformed(down, place / across.output, tap / across.taps) + offsets[2 * field * places + place],
            undeformed(across, place % across.output, tap % across.taps) + offsets[(2 * field + 1) * places + place],
            mask ? mask[field * places + place] : 1, down.input, across.input);
        for (int64_t channel = group * sharing; channel < (group + 1) * sharing; ++channel) {
          patch[(channel * taps + tap) * stride] = sample.of(x + channel * down.input * across.input);
        }
      }
    }
  }

  ConvolutionGeometry geometry_;
  int64_t offset_groups_;
};

Kernel make_deform_conv(KernelSetup& setup) {
  require_one_type(setup, 5, {}, {DataType::kFloat32, DataType::kFloat16, DataType::kBfloat16});
  const std::optional<Dims>& filters = setup.input(1).shape;
  if (filters && filters->size() != 4) unsupported("no kernel deforms other than two spatial axes");
  return in_float32(setup, shared_kernel<DeformableConvolution>(setup));
}

}  // namespace

void add_deformable_convolution_kernels(KernelTable& table) { table.add({kOnnx, "DeformConv", make_deform_conv}); }

}  // namespace onnxscope
