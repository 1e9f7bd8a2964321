#include "onnxscope/ops/slicing.h"

#include <algorithm>

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/reshape.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/values.h"

namespace onnxscope {
namespace {

// Exporters write "to the end" as this, as 2^31 - 1 or as 2^63 - 1.
constexpr int64_t kFarIndex = 1'000'000'000;

// An index, counted from the front and clamped to [least, extent + beyond].
Dim slice_bound(const Dim& index, const Dim& extent, int64_t least, int64_t beyond) {
  if (const std::optional<int64_t> number = index.constant(); number && !extent.is_constant()) {
    if (*number >= kFarIndex) return extent + beyond;
    if (*number <= -kFarIndex) return least;
  }
  if (index == 0 && beyond == 0) return 0;
  if (surely_at_least(index, 0)) return min(index, extent + beyond);
  if (surely_less(index, 0)) return max(index + extent, least);
  const Dim is_negative = min(max(-index, 0), 1);
  return min(max(index + extent * is_negative, least), extent + beyond);
}

Dim slice_length(const Dim& start, const Dim& end, int64_t step, const Dim& extent) {
  if (extent == 0) return 0;
  const Dim first = slice_start(start, step, extent);
  Dim span = step > 0 ? slice_bound(end, extent, 0, 0) - first : first - slice_bound(end, extent, -1, -1);
  if (step < 0 && !surely_at_least(extent, 1)) span = min(span, extent);  // an empty axis has no element to start at
  const int64_t stride = step == INT64_MIN ? INT64_MAX : std::abs(step);
  if (span.is_constant()) return *span.constant() > 0 ? (*span.constant() - 1) / stride + 1 : 0;
  return ceil_div(span == extent ? span : max(span, 0), std::min(stride, Dim::kUnbounded));
}

struct SliceArguments {
  explicit SliceArguments(const OpContext& context)
      : starts(context.values("starts", 1).value_or(Dims{})),
        ends(context.values("ends", 2).value_or(Dims{})),
        steps(context.has_input(4) ? context.values(4) : Dims(starts.size(), 1)),
        axes(normalize_axes(context.integers("axes", 3).value_or(first_axes(starts.size())),
                            std::ssize(context.shape(0)))) {
    require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
            "starts, ends, axes and steps differ in length");
    require(std::ranges::find(steps, Dim(0)) == steps.end(), "a step is 0");
  }

  Dims starts, ends, steps;
  Shape axes;
};

void slice_shape(OpContext& context) {
  Dims shape = context.shape(0);
  context.set_shape(0, Dims(shape.size(), Dim::unknown()));
  const SliceArguments slice(context);
  for (size_t i = 0; i < slice.axes.size(); ++i) {
    Dim& extent = shape[slice.axes[i]];
    const std::optional<int64_t> step = slice.steps[i].constant();
    const Dim length = step ? slice_length(slice.starts[i], slice.ends[i], *step, extent) : Dim::unknown();
    extent = length.is_unknown() ? context.data_dependent(fmt::format("length{}", slice.axes[i]), extent) : length;
  }
  context.set_shape(0, std::move(shape));
}

void slice_values(OpContext& context) {
  if (!context.input(0).symbolic) return;
  const SliceArguments slice(context);
  set_elements(context, 0, [&](Shape position) {
    for (size_t i = 0; i < slice.axes.size(); ++i) {
      const int64_t axis = slice.axes[i];
      const int64_t step = fixed(slice.steps[i], "a step");
      position[axis] =
          fixed(slice_start(slice.starts[i], step, context.shape(0)[axis]), "a start") + position[axis] * step;
    }
    return element_at(context.input(0), position);
  });
}

struct PadArguments {
  explicit PadArguments(const OpContext& context)
      : pads(context.values(pads_attribute(context.attributes()), 1).value_or(Dims{})),
        axes(context.has_input(3) ? normalize_axes(context.integers(3), std::ssize(context.shape(0)))
                                  : first_axes(context.shape(0).size())) {
    require(pads.size() == 2 * axes.size(), "{} axes need twice as many pads, not {}", axes.size(), pads.size());
  }

  Dims pads;
  Shape axes;
};

void pad_shape(OpContext& context) {
  Dims shape = context.shape(0);
  context.set_shape(0, Dims(shape.size(), Dim::unknown()));
  const auto [pads, axes] = PadArguments(context);
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] += pads[i] + pads[axes.size() + i];
  context.set_shape(0, std::move(shape));
}

void pad_values(OpContext& context) {
  const Fact& input = context.input(0);
  if (!input.symbolic || pad_mode(context.attributes()) != PadMode::kConstant || context.attributes().has("value"))
    return;
  const PadArguments pad(context);
  set_elements(context, 0, [&](Shape position) {
    for (size_t i = 0; i < pad.axes.size(); ++i) {
      const int64_t axis = pad.axes[i];
      position[axis] = fixed(position[axis] - pad.pads[i], "a pad");
      if (position[axis] < 0 || surely_at_least(position[axis], (*input.shape)[axis])) {
        return context.has_input(2) ? element_at(context.input(2), 0) : Ratio{0};
      }
    }
    return element_at(input, position);
  });
}

void center_crop_pad_shape(OpContext& context) {
  Dims shape = context.shape(0);
  const Shape& listed = context.attributes().integers("axes");
  const Shape axes = listed.empty() ? first_axes(shape.size()) : normalize_axes(listed, std::ssize(shape));
  const Dims sizes = context.values(1);
  agree(std::ssize(sizes), std::ssize(axes), "the numbers of sizes and of axes");
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
  context.set_shape(0, std::move(shape));
}

// `border` is left, top, right and bottom; `scale` is a height and a width that override the last two.
void crop_shape(OpContext& context) {
  const Dims& x = context.shape(0, 4);
  const Shape& border = context.attributes().integers("border");
  const Shape& scale = context.attributes().integers("scale");
  require(border.size() == 4 && std::ranges::min(border) >= 0, "border must hold four sizes");
  require(scale.empty() || scale.size() == 2, "scale must hold two sizes");
  const Dim height = scale.empty() ? x[2] - border[1] - border[3] : scale[0];
  const Dim width = scale.empty() ? x[3] - border[0] - border[2] : scale[1];
  if (surely_less(x[2], height + border[1]) || surely_less(x[3], width + border[0])) {
    fail("the crop lies outside the shape {}", text_of(x));
  }
  context.set_shape(0, {x[0], x[1], height, width});
}

}  // namespace

Dim slice_start(const Dim& start, int64_t step, const Dim& extent) {
  return slice_bound(start, extent, 0, step > 0 ? 0 : -1);
}

void add_slicing_operators(OperatorTable& table) {
  const uint32_t bounds = inputs_at(1, 2, 3, 4);
  table.add({kOnnx, "Slice", 1, {1, 5}, 1, slice_shape, moves_selection, bounds, slice_values});
  table.add({kOnnx, "Pad", 1, {1, 4}, 1, pad_shape, moves_selection, bounds, pad_values});
  table.add({kMicrosoft, "Pad", 1, {2, 3}, 1, pad_shape, moves_selection, bounds, pad_values});
  table.add({kOnnx, "CenterCropPad", 18, 2, 1, center_crop_pad_shape, moves_selection, bounds});
  // Retired
  table.add({kOnnx, "DynamicSlice", 1, {3, 4}, 1, slice_shape, moves_selection, bounds, slice_values});
  table.add({kOnnx, "Crop", 1, 1, 1, crop_shape, moves_selection});
}

}  // namespace onnxscope
