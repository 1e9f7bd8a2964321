#include "onnxscope/ops/window.h"

#include <algorithm>
#include <numeric>

#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

// The upper bound keeps the kernels' index arithmetic far from overflow.
std::vector<int64_t> sizes_from(const Attributes& attributes, std::string_view name, int64_t least) {
  const std::vector<int64_t>& values = attributes.integers(name);
  for (const int64_t value : values) {
    require(value >= least && value <= INT32_MAX, "'{}' holds {}, outside [{}, {}]", name, value, least, INT32_MAX);
  }
  return values;
}

void require_length(const std::vector<int64_t>& values, std::string_view name, size_t length) {
  require(values.empty() || values.size() == length, "'{}' has {} values, but the input calls for {}", name,
          values.size(), length);
}

int64_t value_or(const std::vector<int64_t>& values, size_t index, int64_t fallback) {
  return values.empty() ? fallback : values[index];
}

Dim reach_of(const WindowAxis& axis) { return (axis.taps - 1) * axis.dilation + 1; }

void split_padding(WindowAxis& axis, const Dim& total, bool more_at_end) {
  axis.pad_begin = more_at_end ? floor_div(total, 2) : ceil_div(total, 2);
  axis.pad_end = total - axis.pad_begin;
}

Dim padded_input(const WindowAxis& axis) { return axis.pad_begin + axis.input + axis.pad_end; }

std::string misfit_text(const WindowAxis& axis) {
  return fmt::format("a window of {} does not fit in a padded input of {}", reach_of(axis), padded_input(axis));
}

}  // namespace

std::optional<std::string> misfit_of(const WindowAxis& axis) {
  if (axis.input == 0 || !surely_less(padded_input(axis), reach_of(axis))) return std::nullopt;
  return misfit_text(axis);
}

WindowAttributes::WindowAttributes(const Attributes& attributes)
    : ceil_mode(attributes.flag("ceil_mode")),
      kernel_shape(sizes_from(attributes, "kernel_shape", 1)),
      strides(sizes_from(attributes, "strides", 1)),
      dilations(sizes_from(attributes, "dilations", 1)),
      pads(sizes_from(attributes, "pads", 0)),
      output_padding(sizes_from(attributes, "output_padding", 0)),
      output_shape(sizes_from(attributes, "output_shape", 0)) {
  if (attributes.text("auto_pad", "").empty()) return;
  auto_pad = static_cast<AutoPad>(attributes.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  if (auto_pad != AutoPad::kNotSet) pads.clear();
}

WindowAxes WindowAttributes::stated_axes(std::span<const Dim> input, std::span<const Dim> taps) const {
  const size_t rank = input.size();
  require(taps.size() == rank, "the window has {} axes, but the input has {} spatial ones", taps.size(), rank);
  require_length(kernel_shape, "kernel_shape", rank);
  require_length(strides, "strides", rank);
  require_length(dilations, "dilations", rank);
  require_length(pads, "pads", 2 * rank);
  WindowAxes axes(rank);
  for (size_t i = 0; i < rank; ++i) {
    const Dim size = kernel_shape.empty() ? taps[i] : agree(taps[i], kernel_shape[i], "the weights and 'kernel_shape'");
    require(size != 0, "the window is empty along spatial axis {}", i);
    axes[i] = {input[i],
               input[i],
               size,
               value_or(strides, i, 1),
               value_or(dilations, i, 1),
               value_or(pads, i, 0),
               value_or(pads, rank + i, 0)};
  }
  return axes;
}

WindowAxes WindowAttributes::slide(std::span<const Dim> input, std::span<const Dim> taps) const {
  WindowAxes axes = stated_axes(input, taps);
  for (WindowAxis& axis : axes) {
    if (auto_pad >= AutoPad::kSameUpper) {
      axis.output = ceil_div(axis.input, axis.stride);
      const Dim missing = (axis.output - 1) * axis.stride + reach_of(axis) - axis.input;
      split_padding(axis, max(missing, 0), auto_pad == AutoPad::kSameUpper);
      continue;
    }
    // A window may start this far past the input's end. Rounding up never starts one in the padding.
    const Dim slack = axis.pad_end - reach_of(axis) + axis.stride;
    const Dim starts = axis.pad_begin + axis.input;
    axis.output = ceil_mode ? ceil_div(starts + min(slack, 0), axis.stride) : floor_div(starts + slack, axis.stride);
    if (!axis.output.is_constant() || surely_less(0, axis.output)) continue;
    if (!ceil_mode && axis.input != 0) axis.output = ceil_div(starts + slack, axis.stride);
    if (surely_less(axis.output, 0)) fail("{}", misfit_text(axis));
  }
  return axes;
}

WindowAxes WindowAttributes::slide_transposed(std::span<const Dim> input, std::span<const Dim> taps) const {
  WindowAxes axes = stated_axes(input, taps);
  require_length(output_padding, "output_padding", axes.size());
  // Some exporters put the batch and the channels in front.
  const size_t skipped = output_shape.size() == axes.size() + 2 ? 2 : 0;
  require_length(output_shape, "output_shape", axes.size() + skipped);
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    const Dim full = (axis.output - 1) * axis.stride + reach_of(axis) + value_or(output_padding, i, 0);
    if (!output_shape.empty() || auto_pad >= AutoPad::kSameUpper) {
      const Dim wanted = output_shape.empty() ? axis.output * axis.stride : output_shape[skipped + i];
      split_padding(axis, max(full - wanted, 0), auto_pad == AutoPad::kSameUpper);
    }
    axis.input = output_shape.empty() ? full - axis.pad_begin - axis.pad_end : output_shape[skipped + i];
    require(axis.output == 0 || !surely_less(axis.input, 1), "spatial axis {} would have the size {}", i, axis.input);
  }
  return axes;
}

Images::Images(const Dims& shape, bool last) : channels_last(last) {
  if (shape.size() < 3) fail("the shape {} must have a batch, channels and a spatial axis", text_of(shape));
  batch = shape[0];
  channels = last ? shape.back() : shape[1];
  spatial.assign(shape.begin() + (last ? 1 : 2), shape.end() - (last ? 1 : 0));
}

Dims Images::shape() const {
  Dims dims = {batch, channels};
  dims.insert(dims.end() - (channels_last ? 1 : 0), spatial.begin(), spatial.end());
  return dims;
}

Images Images::resized(const WindowAxes& axes, Dim WindowAxis::*size) const {
  Images result = *this;
  for (size_t i = 0; i < axes.size(); ++i) result.spatial[i] = axes[i].*size;
  return result;
}

std::vector<int64_t> channels_to_last(int64_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

std::vector<int64_t> channels_to_first(int64_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

}  // namespace onnxscope
