#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "onnxscope/base/function_ref.h"

// The geometry of a window that slides over a plane of any rank, as in convolution and pooling.
namespace onnxscope::simd {

// Tap `t` of output `o` reads input o * stride + t * dilation - pad, or padding where there is no such input.
struct SlidingAxis {
  int64_t input = 1, output = 1, taps = 1, stride = 1, dilation = 1, pad = 0;

  bool operator==(const SlidingAxis&) const = default;
};

using SlidingAxes = std::span<const SlidingAxis>;

// For example, volume(axes, &SlidingAxis::output).
int64_t volume(SlidingAxes axes, int64_t SlidingAxis::*size);

// How many places the windows cover, from the first one's start to the last one's end.
int64_t padded_extent(const SlidingAxis& axis);
// Appends `count - 1` copies of the offsets, each `step` further on.
void repeat_offsets(std::vector<int64_t>& offsets, int64_t count, int64_t step);
// Refuses a padded copy that dwarfs the input and the output. Real dilations and pads stay far below that.
void require_modest(int64_t padded, int64_t data);

// Under one tap, `count` neighbouring outputs read inputs that lie the last axis's stride apart.
struct TapRun {
  int64_t tap, output, input, count;
};

// Visits every pair of a tap and an output that does not fall on padding. Each output meets its taps in order.
void for_each_tap_run(SlidingAxes axes, FunctionRef<void(const TapRun&)> visit);

// For each output in turn, the inputs under its window and the taps that meet them. Empty unless the planes are small.
struct TapLists {
  struct Term {
    int32_t input, tap;  // counted from `first_tap`
  };

  explicit TapLists(SlidingAxes axes);

  std::vector<Term> terms;
  std::vector<int32_t> ends;  // of each output's terms
  int64_t first_tap = 0, used_taps = 0;
};

// A padded copy of a plane, with each row dealt out into one phase per step of the stride. There, neighbouring outputs
// read neighbouring elements: output i of a line finds its tap at line_offsets[line] + tap_offsets[tap] + i.
struct PaddedLayout {
  struct Copy {
    int64_t from, to, count;
  };

  explicit PaddedLayout(SlidingAxes axes);

  SlidingAxis first_axis;
  int64_t rank, input_size, output_size;
  int64_t size = 0;  // with room for a vector to overrun the last line
  int64_t line_length;
  int64_t copy_step;  // between the inputs of one Copy
  std::vector<int64_t> tap_offsets, line_offsets;
  std::vector<Copy> copies;  // in rising order of `to`
  TapLists tap_lists;
};

}  // namespace onnxscope::simd
