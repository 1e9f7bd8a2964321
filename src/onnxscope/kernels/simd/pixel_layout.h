#pragma once

#include <cstdint>
#include <vector>

#include "onnxscope/kernels/simd/sliding.h"

namespace onnxscope::simd {

// A window that slides over an image whose channels come last, once that is padded. All is counted in pixels: output i
// finds its tap at origins[i] + taps[tap].
struct PixelLayout {
  struct Line {
    int64_t from, to;
  };

  explicit PixelLayout(SlidingAxes axes);

  // Gives the images their padding, and makes signed bytes unsigned ones that are 128 larger. The result lies in the
  // thread's working memory, so that vectors may overrun it.
  const uint8_t* padded(const uint8_t* x, bool is_signed, int64_t images, int64_t channels, uint8_t padding) const;

  int64_t input_size, size = 1;
  bool has_padding = false;
  std::vector<int64_t> origins{0}, taps{0};
  std::vector<int64_t> rows_of_taps;  // the first tap of each row along the last axis
  std::vector<Line> lines;            // of the input, in rising order
  int64_t line_length;
};

}  // namespace onnxscope::simd
