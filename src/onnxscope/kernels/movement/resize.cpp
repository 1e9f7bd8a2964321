#include "onnxscope/ops/resize.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/movement/interpolation.h"
#include "onnxscope/kernels/numeric.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/parallel/parallel_for.h"

// Interpolation is separable, so each axis is resized in turn. Nearest neighbours are copied in one pass.
namespace onnxscope {
namespace {

using Resizing = ResizeAttributes;

// In float32, as engines do it: on which side of a tie a coordinate falls decides the nearest neighbour.
struct ResizedAxis {
  bool changes() const { return scale != 1 || from != to || start != 0 || end != 1; }

  float source_of(int64_t index, Resizing::Coordinates mode) const {
    using enum Resizing::Coordinates;
    const auto x = static_cast<float>(index), before = static_cast<float>(from), after = static_cast<float>(to);
    if (!changes()) return x;
    switch (mode) {
      case kHalfPixel: break;
      case kHalfPixelSymmetric: return before / 2 * (1 - after / (scale * before)) + (x + 0.5F) / scale - 0.5F;
      case kPytorchHalfPixel:
        if (to == 1) return 0;
        break;
      case kAlignCorners: return to == 1 ? 0 : x * (before - 1) / (after - 1);
      case kAsymmetric: return x / scale;
      case kHalfPixelForNearest: return (x + 0.5F) / scale;
      case kCropAndResize:
        if (to == 1) return (start + end) / 2 * (before - 1);
        return start * (before - 1) + x * (end - start) * (before - 1) / (after - 1);
    }
    return (x + 0.5F) / scale - 0.5F;
  }

  int64_t clamped(float index) const {
    return index >= static_cast<float>(from) ? from - 1 : static_cast<int64_t>(std::fmax(index, 0));
  }

  int64_t nearest(float x, Resizing::Rounding rounding) const {
    using enum Resizing::Rounding;
    constexpr float kTieTolerance = 1e-6F;
    if (rounding == kHalfDown || rounding == kHalfUp) {
      const float excess = x - std::floor(x) - 0.5F;
      const bool rounds_up = std::abs(excess) <= kTieTolerance ? rounding == kHalfUp : excess > 0;
      return clamped(std::floor(x) + (rounds_up ? 1.F : 0.F));
    }
    return clamped(rounding == kCeil || (rounding == kFloorWhenGrowing && scale < 1) ? std::ceil(x) : std::floor(x));
  }

  int64_t from, to;
  float scale = 1;
  float start = 0, end = 1;  // of the region, as fractions
};

std::vector<float> resize_scales(const KernelCall& call, const Resizing& attributes, std::span<const int64_t> axes) {
  if (!attributes.scales.empty()) return attributes.scales;
  const Tensor* sizes = call.optional_input(Resizing::kSizesInput);
  const bool requested = sizes != nullptr && sizes->size() != 0;
  std::vector<float> scales(axes.size());
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    scales[i] = requested ? static_cast<float>(sizes->int_at(i)) / static_cast<float>(call.input(0).dim(axes[i]))
                          : static_cast<float>(call.input(attributes.scales_input).double_at(i));
  }
  if (requested && attributes.aspect != Resizing::Aspect::kStretch)
    std::ranges::fill(scales, attributes.common_scale(scales));
  return scales;
}

std::vector<ResizedAxis> resized_axes(const KernelCall& call, const Resizing& attributes) {
  const Tensor& x = call.input(0);
  std::vector<ResizedAxis> all(x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) all[axis] = {x.dim(axis), call.output(0).dim(axis)};
  const std::vector<int64_t> axes = attributes.axes_for(x.rank());
  const std::vector<float> scales = resize_scales(call, attributes, axes);
  const int64_t count = std::ssize(axes);
  for (int64_t i = 0; i < count; ++i) {
    ResizedAxis& axis = all[axes[i]];
    axis.scale = scales[i];
    if (attributes.coordinates != Resizing::Coordinates::kCropAndResize) continue;
    const Tensor& roi = call.input(Resizing::kRoiInput);
    require(roi.size() == 2 * count, "the region must have {} numbers, but has {}", 2 * count, roi.size());
    axis.start = static_cast<float>(roi.double_at(i));
    axis.end = static_cast<float>(roi.double_at(count + i));
  }
  return all;
}

template <class T>
void copy_picked(const std::byte* from, std::span<const int64_t> picks, std::byte* to) {
  for (const int64_t pick : picks) {
    std::memcpy(to, from + pick * sizeof(T), sizeof(T));
    to += sizeof(T);
  }
}

void resize_nearest(const KernelCall& call, const Resizing& attributes, std::span<const ResizedAxis> axes) {
  std::vector<std::vector<int64_t>> picks(axes.size());
  for (size_t a = 0; a < axes.size(); ++a) {
    picks[a].resize(axes[a].to);
    for (int64_t i = 0; i < axes[a].to; ++i) {
      picks[a][i] = axes[a].nearest(axes[a].source_of(i, attributes.coordinates), attributes.rounding);
    }
  }
  const int64_t width = bit_width(call.input(0).type()) / 8;
  const auto copy_row = width == 1   ? copy_picked<uint8_t>
                        : width == 2 ? copy_picked<uint16_t>
                        : width == 4 ? copy_picked<uint32_t>
                                     : copy_picked<uint64_t>;
  const int64_t outer_axes = std::max<int64_t>(std::ssize(axes) - 2, 0);
  // A vector is a plane whose one row is row 0.
  const std::span<const int64_t> rows = axes.size() > 1 ? picks[outer_axes] : std::span<const int64_t>(&outer_axes, 1);
  const int64_t from_row = axes.back().from * width, to_row = axes.back().to * width;
  const int64_t plane_size = std::ssize(rows) * axes.back().to;
  for_each_row("resize", call.output(0).size() / plane_size, 2 * plane_size, [&](int64_t plane) {
    const std::byte* from = call.input(0).data();
    int64_t stride = from_row * (axes.size() > 1 ? axes[outer_axes].from : 1);
    for (int64_t a = outer_axes - 1, rest = plane; a >= 0; stride *= axes[a].from, rest /= axes[a].to, --a) {
      from += picks[a][rest % axes[a].to] * stride;
    }
    std::byte* to = call.output(0).mutable_data() + plane * plane_size * width;
    for (size_t row = 0; row < rows.size(); ++row, to += to_row) {
      if (row > 0 && rows[row] == rows[row - 1]) {
        std::memcpy(to, to - to_row, to_row);
      } else {
        copy_row(from + rows[row] * from_row, picks.back(), to);
      }
    }
  });
}

// For each position along an axis of the output, the positions of the input that are summed, and their weights.
class AxisFilter {
 public:
  AxisFilter(const ResizedAxis& axis, const Resizing& attributes) : axis_(axis), attributes_(attributes) {
    const float radius = attributes.mode == Resizing::Mode::kCubic ? 2 : 1;
    narrowing_ = attributes.antialias ? std::min(axis.scale, 1.F) : 1;
    count_ = attributes.mode == Resizing::Mode::kNearest ? 1 : 2 * static_cast<int64_t>(std::ceil(radius / narrowing_));
    thread_local simd::Scratch scratch;
    taps_ = scratch.get<Tap>(checked_mul(axis.to, count_));
    for (int64_t i = 0; i < axis.to; ++i)
      place(axis.source_of(i, attributes.coordinates), {taps_ + i * count_, static_cast<size_t>(count_)});
  }

  // From [axis.from, inner] to [axis.to, inner].
  void apply(const float* x, float* y, int64_t inner) const {
    const Tap* taps = taps_;
    for (int64_t i = 0; i < axis_.to; ++i, taps += count_, y += inner) {
      if (taps->index == kOutside) {
        std::fill_n(y, inner, attributes_.extrapolation);
      } else if (inner == 1) {
        float sum = 0;
        for (int64_t t = 0; t < count_; ++t) sum += x[taps[t].index] * taps[t].weight;
        *y = sum;
      } else {
        simd::binary_right_scalar(simd::Binary::kMul, x + taps->index * inner, taps->weight, y, inner);
        for (int64_t t = 1; t < count_; ++t) simd::add_scaled(x + taps[t].index * inner, taps[t].weight, y, inner);
      }
    }
  }

 private:
  static constexpr int64_t kOutside = -1;

  void place(float x, std::span<Tap> taps) const {
    const auto last = static_cast<float>(axis_.from - 1);
    if (attributes_.coordinates == Resizing::Coordinates::kCropAndResize && (std::isnan(x) || x < 0 || x > last)) {
      taps[0].index = kOutside;
      return;
    }
    if (count_ == 1) {
      taps[0] = {axis_.nearest(x, attributes_.rounding), 1};
      return;
    }
    float position = std::floor(x) - static_cast<float>(count_) / 2, total = 0;
    for (Tap& tap : taps) {
      const float distance = (++position - x) * narrowing_;
      const bool cubic = attributes_.mode == Resizing::Mode::kCubic;
      tap = {axis_.clamped(position), cubic ? cubic_weight(distance, attributes_.cubic_a) : linear_weight(distance)};
      if (attributes_.exclude_outside && (position < 0 || position > last)) tap.weight = 0;
      total += tap.weight;
    }
    for (Tap& tap : taps) tap.weight /= total;
  }

  const ResizedAxis& axis_;
  const Resizing& attributes_;
  float narrowing_;
  int64_t count_;
  Tap* taps_;
};

// The last axis goes first: it alone takes scalar code, and most images grow.
void resize_filtered(const KernelCall& call, const Resizing& attributes, std::span<const ResizedAxis> axes) {
  const int64_t final_axis = std::ranges::find_if(axes, &ResizedAxis::changes) - axes.begin();
  const float* x = input_floats(call, 0);
  if (final_axis == std::ssize(axes)) std::copy_n(x, call.input(0).size(), output_floats(call, 0));
  Shape shape = call.input(0).shape();
  thread_local simd::Scratch scratch[2];
  for (int64_t a = std::ssize(axes) - 1, pass = 0; a >= final_axis; --a) {
    if (!axes[a].changes()) continue;
    shape[a] = axes[a].to;
    float* y = a == final_axis ? output_floats(call, 0) : scratch[pass++ % 2].get<float>(checked_product(shape));
    const AxisFilter filter(axes[a], attributes);
    const AxisSplit split(shape, a);
    const int64_t before = axes[a].from * split.inner, after = axes[a].to * split.inner;
    for_each_row("resize", split.outer, 4 * after,
                 [&](int64_t i) { filter.apply(x + i * before, y + i * after, split.inner); });
    x = y;
  }
}

// ONNX does not say how a result becomes an integer. onnxruntime truncates those of plain linear interpolation, and
// rounds the others. The slack keeps a result that is whole but for float32's error, as in a flat region, from falling.
Kernel on_bytes(const KernelSetup& setup, const Resizing& attributes, Kernel kernel) {
  constexpr float kSlack = 0x1p-13F;
  const bool truncates = attributes.mode == Resizing::Mode::kLinear && !attributes.antialias;
  const IntegerRange range = integer_range(setup.type(0));
  const ComputeType widened = [](DataType type) { return bit_width(type) < 32 ? DataType::kFloat32 : type; };
  return computing_in(widened, setup, [=, kernel = std::move(kernel)](KernelCall& call) {
    kernel(call);
    float* y = output_floats(call, 0);
    parallel_for("round", call.output(0).size(), kElementwiseGrain, [&](int64_t begin, int64_t end) {
      if (truncates) {
        for (int64_t i = begin; i < end; ++i) y[i] += std::copysign(kSlack, y[i]);  // the conversion truncates
      } else {
        simd::unary({simd::Unary::kRound}, y + begin, y + begin, end - begin);
      }
      simd::unary({simd::Unary::kClip, static_cast<float>(range.least), static_cast<float>(range.most)}, y + begin,
                  y + begin, end - begin);
    });
  });
}

Kernel make_resize(KernelSetup& setup) {
  const Resizing attributes(setup.attributes(), setup.node());
  const bool copies =
      attributes.mode == Resizing::Mode::kNearest && attributes.coordinates != Resizing::Coordinates::kCropAndResize;
  Kernel kernel = [attributes, copies](KernelCall& call) {
    if (call.output(0).size() == 0) return;
    (copies ? resize_nearest : resize_filtered)(call, attributes, resized_axes(call, attributes));
  };
  if (const int bits = bit_width(setup.type(0)); copies && bits >= 8 && bits <= 64) return kernel;
  if (setup.type(0) == DataType::kUint8 || setup.type(0) == DataType::kInt8) return on_bytes(setup, attributes, kernel);
  setup.require_type(0, {DataType::kFloat32, DataType::kFloat16, DataType::kBfloat16});
  return in_float32(setup, kernel);
}

}  // namespace

void add_resize_kernels(KernelTable& table) {
  table.add({kOnnx, "Resize", make_resize});
  table.add({kOnnx, "Upsample", make_resize});
}

}  // namespace onnxscope
