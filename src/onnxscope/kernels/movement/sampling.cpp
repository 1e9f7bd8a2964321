#include "onnxscope/ops/sampling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/movement/interpolation.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/strided.h"

namespace onnxscope {
namespace {

constexpr int64_t kMostSampledAxes = 3;

// The pixels around one point of a grid, and their weights. Those that are padded with zeros are left out.
class Neighbourhood {
 public:
  explicit Neighbourhood(const GridSampleAttributes& attributes) : attributes_(attributes) { taps_[0] = {0, 1}; }

  // From the outermost axis inwards. `coordinate` runs from -1 to 1 across the image.
  void add_axis(float coordinate, int64_t size) {
    constexpr float kFar = 1e9F;
    const auto extent = static_cast<float>(size);
    const float exact =
        attributes_.align_corners ? (coordinate + 1) / 2 * (extent - 1) : ((coordinate + 1) * extent - 1) / 2;
    const float x = std::fmin(std::fmax(exact, -kFar), kFar);
    const int taps = attributes_.taps;
    const auto first = static_cast<int64_t>(taps == 1 ? std::nearbyint(x) : std::floor(x)) - (taps == 4 ? 1 : 0);
    const auto outer = taps_;
    const int outer_count = std::exchange(count_, 0);
    for (int64_t position = first; position < first + taps; ++position) {
      const int64_t index = padded(position, size);
      const float distance = static_cast<float>(position) - x;
      const float weight = taps == 1 ? 1 : taps == 2 ? linear_weight(distance) : cubic_weight(distance, -0.75F);
      for (int i = 0; i < outer_count && index >= 0; ++i)
        taps_[count_++] = {outer[i].index * size + index, outer[i].weight * weight};
    }
  }

  float sample(const float* plane) const {
    float sum = 0;
    for (int i = 0; i < count_; ++i) sum += plane[taps_[i].index] * taps_[i].weight;
    return sum;
  }

 private:
  // Negative for a zero.
  int64_t padded(int64_t index, int64_t size) const {
    if (index >= 0 && index < size) return index;
    if (attributes_.padding == GridSampleAttributes::Padding::kZeros || size == 0) return -1;
    if (attributes_.padding == GridSampleAttributes::Padding::kBorder || size == 1) return index < 0 ? 0 : size - 1;
    const int64_t period = attributes_.align_corners ? 2 * size - 2 : 2 * size;
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - (attributes_.align_corners ? 0 : 1);
  }

  const GridSampleAttributes& attributes_;
  std::array<Tap, 64> taps_;
  int count_ = 1;
};

Kernel make_grid_sample(KernelSetup& setup) {
  const auto check_rank = [](size_t rank) {
    if (rank > 2 + kMostSampledAxes) unsupported("no kernel samples more than {} axes", kMostSampledAxes);
  };
  if (setup.input(0).shape) check_rank(setup.input(0).shape->size());
  return [check_rank, attributes = GridSampleAttributes(setup.attributes())](KernelCall& call) {
    const Tensor& x = call.input(0);
    check_rank(x.rank());
    const int64_t axes = x.rank() - 2;
    const AxisSplit from(x.shape(), 1), to(call.output(0).shape(), 1);
    for_each_row("grid sample", to.outer * to.inner, 16 * to.extent, [&](int64_t point) {
      Neighbourhood around(attributes);
      const float* coordinates = input_floats(call, 1) + point * axes;
      for (int64_t axis = 0; axis < axes; ++axis) around.add_axis(coordinates[axes - 1 - axis], x.dim(2 + axis));
      const int64_t first_plane = point / to.inner * to.extent;
      float* y = output_floats(call, 0) + point % to.inner;
      for (int64_t plane = first_plane; plane < first_plane + to.extent; ++plane) {
        y[plane * to.inner] = around.sample(x.data<float>() + plane * from.inner);
      }
    });
  };
}

Kernel make_affine_grid(KernelSetup& setup) {
  return [aligns = setup.attributes().flag("align_corners")](KernelCall& call) {
    Tensor& grid = call.output(0);
    const int64_t axes = grid.dim(-1);
    for_each_row("affine grid", grid.size() / axes, 32, [&](int64_t point) {
      std::array<double, kMostSampledAxes> place{};  // the innermost axis first
      int64_t rest = point;
      for (int64_t i = 0; i < axes; rest /= grid.dim(axes - i), ++i) {
        const auto size = static_cast<double>(grid.dim(axes - i)),
                   index = static_cast<double>(rest % grid.dim(axes - i));
        place[i] = aligns ? 2 * index / std::max(size - 1, 1.0) - 1 : (2 * index + 1) / size - 1;
      }
      for (int64_t i = 0; i < axes; ++i) {
        const double* row = call.input(0).data<double>() + (rest * axes + i) * (axes + 1);
        grid.mutable_data<double>()[point * axes + i] = std::inner_product(row, row + axes, place.begin(), row[axes]);
      }
    });
  };
}

// For each element of each block, in the input's order, its place in the image. Negative in the padding.
std::vector<int64_t> block_destinations(const Col2ImAttributes& attributes, std::span<const int64_t> image,
                                        std::span<const int64_t> block, int64_t count) {
  std::vector<int64_t> blocks(image.size()), places(count);
  for (size_t axis = 0; axis < image.size(); ++axis)
    blocks[axis] = *attributes.blocks(axis, image[axis], block[axis]).constant();
  const int64_t block_count = checked_product(blocks);
  for (int64_t i = 0; i < count; ++i) {
    int64_t element = i / block_count, which = i % block_count, stride = 1;
    for (int64_t axis = std::ssize(image) - 1; axis >= 0 && places[i] >= 0; --axis) {
      const int64_t at = which % blocks[axis] * attributes.strides[axis] +
                         element % block[axis] * attributes.dilations[axis] - attributes.pads[axis];
      places[i] = at >= 0 && at < image[axis] ? places[i] + at * stride : -1;
      which /= blocks[axis];
      element /= block[axis];
      stride *= image[axis];
    }
  }
  return places;
}

Kernel make_col2im(KernelSetup& setup) {
  for (const int i : {1, 2}) setup.require_type(i, {DataType::kInt64});
  const Col2ImAttributes attributes(setup.attributes());
  return [attributes](KernelCall& call) {
    const AxisSplit split(call.output(0).shape(), 0, 1);
    const int64_t count = call.input(0).size() / split.extent;
    const std::vector<int64_t> image = call.input(1).to_ints();
    const std::vector<int64_t> places =
        block_destinations(attributes.filled(image.size()), image, call.input(2).to_ints(), count);
    for_each_row("col2im", split.extent, 2 * count, [&](int64_t plane) {
      const float* x = input_floats(call, 0) + plane * count;
      float* y = output_floats(call, 0) + plane * split.inner;
      std::fill_n(y, split.inner, 0);
      for (int64_t i = 0; i < count; ++i) {
        if (places[i] >= 0) y[places[i]] += x[i];
      }
    });
  };
}

}  // namespace

void add_sampling_kernels(KernelTable& table) {
  for (const std::string_view domain : {kOnnx, kMicrosoft})
    table.add(computed_in_float32({domain, "GridSample", make_grid_sample}));
  table.add(computed_in_float64({kOnnx, "AffineGrid", make_affine_grid}, inputs_at(1)));
  table.add(computed_in_float32({kOnnx, "Col2Im", make_col2im}, inputs_at(1, 2)));
}

}  // namespace onnxscope
