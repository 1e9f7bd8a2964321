#include "onnxscope/kernels/simd/pixel_layout.h"

#include <algorithm>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/convert.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope::simd {

PixelLayout::PixelLayout(SlidingAxes axes)
    : input_size(volume(axes, &SlidingAxis::input)), lines{{0, 0}}, line_length(axes.back().input) {
  const int64_t data = checked_add(input_size, volume(axes, &SlidingAxis::output));
  int64_t input_pitch = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const int64_t extent = std::max(padded_extent(*axis), checked_add(axis->pad, axis->input));
    require_modest(checked_mul(size, extent), data);
    has_padding |= extent > axis->input;
    repeat_offsets(taps, axis->taps, checked_mul(axis->dilation, size));
    repeat_offsets(origins, axis->output, checked_mul(axis->stride, size));
    const std::vector<Line> inner = std::exchange(lines, {});
    for (int64_t i = 0; i < (axis == axes.rbegin() ? 1 : axis->input); ++i) {
      for (const auto [from, to] : inner) lines.push_back({from + i * input_pitch, to + (axis->pad + i) * size});
    }
    size *= extent;
    input_pitch *= axis->input;
  }
  for (size_t tap = 0; tap < taps.size(); tap += axes.back().taps) rows_of_taps.push_back(taps[tap]);
}

const uint8_t* PixelLayout::padded(const uint8_t* x, bool is_signed, int64_t images, int64_t channels,
                                   uint8_t padding) const {
  constexpr int64_t kBytesPerThread = 128 * 1024;
  thread_local Scratch scratch;
  auto* result = scratch.get<uint8_t>(checked_mul(checked_mul(images, size), channels));
  const int64_t count = std::ssize(lines), bytes = line_length * channels;
  if (input_size == 0) return std::fill_n(result, images * size * channels, padding), result;
  // Each line brings the padding before it, and the last one that after it too.
  parallel_for("pad pixels", images * count, ceil_div(kBytesPerThread, bytes + 1), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t line = i % count;
      uint8_t *image = result + i / count * size * channels, *to = image + lines[line].to * channels;
      std::fill(line == 0 ? image : image + lines[line - 1].to * channels + bytes, to, padding);
      copy_bytes(x + (i / count * input_size + lines[line].from) * channels, is_signed, to, bytes);
      if (line == count - 1) std::fill(to + bytes, image + size * channels, padding);
    }
  });
  return result;
}

}  // namespace onnxscope::simd
