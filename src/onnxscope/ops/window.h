#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/graph/attributes.h"
#include "onnxscope/graph/dim.h"

namespace onnxscope {

// Tap `t` of output `o` reads input o * stride + t * dilation - pad_begin.
struct WindowAxis {
  Dim input, output, taps;
  int64_t stride, dilation;
  Dim pad_begin, pad_end;
};

using WindowAxes = std::vector<WindowAxis>;

// "a window of 3 does not fit in a padded input of 2". Nothing where it fits, and for an empty input.
std::optional<std::string> misfit_of(const WindowAxis& axis);

// How a convolution's or a pool's window slides.
struct WindowAttributes {
  enum class AutoPad { kNotSet, kValid, kSameUpper, kSameLower };

  explicit WindowAttributes(const Attributes& attributes);

  // Both take the spatial sizes of the input and of the window. One that overhangs its input by less than a stride has
  // one output, as in onnxruntime's pools.
  WindowAxes slide(std::span<const Dim> input, std::span<const Dim> taps) const;
  // Gives the axes of the convolution that this one undoes, whose outputs are our `input`.
  WindowAxes slide_transposed(std::span<const Dim> input, std::span<const Dim> taps) const;

  AutoPad auto_pad = AutoPad::kNotSet;
  bool ceil_mode;
  std::vector<int64_t> kernel_shape, strides, dilations, pads, output_padding, output_shape;

 private:
  WindowAxes stated_axes(std::span<const Dim> input, std::span<const Dim> taps) const;
};

// A batch of images, whose channels come before the spatial axes or after them.
struct Images {
  Images(const Dims& shape, bool last = false);

  Dims shape() const;
  // The same batch, with one size from each of the axes.
  Images resized(const WindowAxes& axes, Dim WindowAxis::*size) const;

  Dim batch, channels;
  Dims spatial;
  bool channels_last;
};

// The permutations that Transpose takes between the two layouts.
std::vector<int64_t> channels_to_last(int64_t rank);
std::vector<int64_t> channels_to_first(int64_t rank);

}  // namespace onnxscope
