#include "onnxscope/ops/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

// In float32, as engines do it: 10 * 0.7F is 7, although 0.7F is a little less than 0.7.
int64_t truncated_size(float size) {
  require(size >= 0 && size < 0x1p62F, "an axis would have the size {}", size);
  return static_cast<int64_t>(size);
}

Dim scaled_size(const Dim& size, float scale) {
  require(scale > 0, "a scale must be positive, but is {}", scale);
  if (scale == 1) return size;
  if (size.is_constant()) return truncated_size(static_cast<float>(*size.constant()) * scale);
  constexpr int64_t kLargestDenominator = 4096;
  for (int64_t denominator = 1; denominator <= kLargestDenominator; ++denominator) {
    const int64_t numerator = truncated_size(std::round(scale * static_cast<float>(denominator)));
    if (static_cast<float>(numerator) / static_cast<float>(denominator) == scale) {
      return floor_div(size * numerator, denominator);
    }
  }
  return floor_div(size * truncated_size(scale * 0x1p24F), int64_t{1} << 24);
}

void require_one_for_each_axis(size_t given, const Dims& sizes, std::string_view what) {
  require(given == sizes.size(), "{} {} are given for {} axes", given, what, sizes.size());
}

Dims sizes_by_scales(const OpContext& context, const ResizeAttributes& attributes, Dims sizes) {
  std::vector<double> scales(attributes.scales.begin(), attributes.scales.end());
  if (scales.empty()) {
    if (const auto& symbolic = context.input(attributes.scales_input).symbolic) {
      require_one_for_each_axis(symbolic->numerators.size(), sizes, "scales");
      for (size_t i = 0; i < sizes.size(); ++i) {
        sizes[i] = floor_div(sizes[i] * symbolic->numerators[i], symbolic->denominator);
      }
      return sizes;
    }
    const Tensor& constant = context.constant(attributes.scales_input);
    require_one_for_each_axis(constant.size(), sizes, "scales");
    scales = constant.to_doubles();
  }
  require_one_for_each_axis(scales.size(), sizes, "scales");
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = scaled_size(sizes[i], static_cast<float>(scales[i]));
  return sizes;
}

Dims sizes_by_request(const OpContext& context, const ResizeAttributes& attributes, Dims sizes) {
  Dims wanted = context.values(ResizeAttributes::kSizesInput);
  require_one_for_each_axis(wanted.size(), sizes, "sizes");
  if (attributes.aspect == ResizeAttributes::Aspect::kStretch) return wanted;
  std::vector<float> own(sizes.size()), ratios(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    own[i] = static_cast<float>(fixed(sizes[i], "a size whose aspect ratio is kept"));
    ratios[i] = static_cast<float>(fixed(wanted[i], "a size whose aspect ratio is kept")) / own[i];
  }
  const float scale = attributes.common_scale(ratios);
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = truncated_size(std::round(own[i] * scale));
  return sizes;
}

void resize_shape(OpContext& context) {
  const ResizeAttributes attributes(context.attributes(), context.node());
  Dims shape = context.shape_of_rank_at_least(0, 1);
  const std::vector<int64_t> axes = attributes.axes_for(std::ssize(shape));
  Dims sizes;
  for (const int64_t axis : axes) sizes.push_back(std::exchange(shape[axis], Dim::unknown()));
  context.set_shape(0, shape);

  const bool requested =
      context.has_input(ResizeAttributes::kSizesInput) && context.elements(ResizeAttributes::kSizesInput) != 0;
  const Dims resized = (requested ? sizes_by_request : sizes_by_scales)(context, attributes, sizes);
  for (size_t i = 0; i < axes.size(); ++i) {
    require(sizes[i] != 0 || !surely_differ(resized[i], 0), "the empty axis {} cannot be resized", axes[i]);
    shape[axes[i]] = resized[i];
  }
  context.set_shape(0, std::move(shape));
}

// Each output is a weighted sum of 2 or 4 neighbours along every axis that changes.
Cost resize_cost(const OpContext& context) {
  const ResizeAttributes attributes(context.attributes(), context.node());
  if (attributes.mode == ResizeAttributes::Mode::kNearest) return moves_selection(context);
  const Dims& output = context.output_shape(0);
  Dim neighbours = 1;
  for (size_t axis = 0; axis < output.size(); ++axis) {
    if (output[axis] != context.shape(0)[axis]) neighbours *= attributes.mode == ResizeAttributes::Mode::kCubic ? 4 : 2;
  }
  return {.other_flops = neighbours == 1 ? 0 : product(output) * (2 * neighbours - 1)};
}

}  // namespace

ResizeAttributes::ResizeAttributes(const Attributes& attributes, const Node& node)
    : cubic_a(attributes.real("cubic_coeff_a", -0.75F)),
      extrapolation(attributes.real("extrapolation_value", 0)),
      exclude_outside(attributes.flag("exclude_outside")),
      antialias(attributes.flag("antialias")),
      axes(attributes.integers("axes")),
      scales(attributes.reals("scales")) {
  mode = attributes.text("mode", "") == "bilinear"
             ? Mode::kLinear
             : static_cast<Mode>(attributes.choice("mode", {"nearest", "linear", "cubic"}));
  if (attributes.has("height_scale")) scales = {1, 1, attributes.real("height_scale"), attributes.real("width_scale")};
  if (node.inputs.size() <= 2) return;

  scales_input = 2;
  coordinates = static_cast<Coordinates>(attributes.choice(
      "coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                         "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"}));
  rounding = static_cast<Rounding>(
      attributes.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  aspect = static_cast<Aspect>(attributes.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
}

std::vector<int64_t> ResizeAttributes::axes_for(int64_t rank) const {
  if (!axes.empty()) return normalize_axes(axes, rank);
  std::vector<int64_t> all(rank);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

float ResizeAttributes::common_scale(std::span<const float> ratios) const {
  return aspect == Aspect::kNotLarger ? std::ranges::min(ratios) : std::ranges::max(ratios);
}

void add_resize_operators(OperatorTable& table) {
  table.add({kOnnx, "Resize", 10, {1, 4}, 1, resize_shape, resize_cost, inputs_at(1, 2, 3)});
  table.add({kOnnx, "Upsample", 1, {1, 2}, 1, resize_shape, resize_cost, inputs_at(1)});
}

}  // namespace onnxscope
