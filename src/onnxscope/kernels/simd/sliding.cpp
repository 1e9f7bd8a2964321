#include "onnxscope/kernels/simd/sliding.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/scratch.h"

namespace onnxscope::simd {
namespace {

constexpr int64_t kMostSpread = 256;

// The range of i in [0, count) for which start + i * step lies in [0, size).
std::pair<int64_t, int64_t> steps_inside(int64_t start, int64_t step, int64_t count, int64_t size) {
  const int64_t end = std::min(count, ceil_div(std::max<int64_t>(size - start, 0), step));
  return {std::min(end, ceil_div(std::max<int64_t>(-start, 0), step)), end};
}

void visit_tap_runs(SlidingAxes axes, TapRun outer, FunctionRef<void(const TapRun&)> visit) {
  const SlidingAxis& axis = axes.front();
  // Taps that only ever meet padding are skipped, however many there are.
  const int64_t reach = (axis.output - 1) * axis.stride;
  const auto [first_tap, end_tap] = steps_inside(reach - axis.pad, axis.dilation, axis.taps, axis.input + reach);
  for (int64_t tap = first_tap; tap < end_tap; ++tap) {
    const int64_t start = tap * axis.dilation - axis.pad;
    const auto [first, end] = steps_inside(start, axis.stride, axis.output, axis.input);
    if (first == end && first > 0 && start + (first - 1) * axis.stride < 0)
      tap += ceil_div(-start - (first - 1) * axis.stride, axis.dilation) - 1;
    for (int64_t i = first; i < end; ++i) {
      const TapRun run{outer.tap * axis.taps + tap, outer.output * axis.output + i,
                       outer.input * axis.input + start + i * axis.stride, end - i};
      if (axes.size() == 1) {
        visit(run);
        break;
      }
      visit_tap_runs(axes.subspan(1), run, visit);
    }
  }
}

}  // namespace

int64_t padded_extent(const SlidingAxis& axis) {
  return checked_add(checked_mul(axis.output - 1, axis.stride), checked_mul(axis.taps - 1, axis.dilation) + 1);
}

void repeat_offsets(std::vector<int64_t>& offsets, int64_t count, int64_t step) {
  const size_t inner = offsets.size();
  offsets.resize(inner * count);
  for (size_t i = inner; i < offsets.size(); ++i) offsets[i] = offsets[i - inner] + step;
}

void require_modest(int64_t padded, int64_t data) {
  if (padded / kMostSpread > data + 16384) {
    fail(ErrorKind::kLimit, "padding and dilation would spread {} elements of a channel over {}", data, padded);
  }
}

int64_t volume(SlidingAxes axes, int64_t SlidingAxis::*size) {
  int64_t product = 1;
  for (const SlidingAxis& axis : axes) product = checked_mul(product, axis.*size);
  return product;
}

void for_each_tap_run(SlidingAxes axes, FunctionRef<void(const TapRun&)> visit) { visit_tap_runs(axes, {}, visit); }

TapLists::TapLists(SlidingAxes axes) {
  constexpr int64_t kLargestPlane = 256, kMostTaps = 256;
  const int64_t outputs = volume(axes, &SlidingAxis::output), taps = volume(axes, &SlidingAxis::taps);
  if (std::max(volume(axes, &SlidingAxis::input), outputs) > kLargestPlane || taps > kMostTaps ||
      2 * axes.back().output > kWidestVector)
    return;
  ends.resize(outputs);
  int64_t end_tap = 0;
  first_tap = taps;
  for_each_tap_run(axes, [&](const TapRun& run) {
    first_tap = std::min(first_tap, run.tap);
    end_tap = std::max(end_tap, run.tap + 1);
    for (int64_t i = 0; i < run.count; ++i) ++ends[run.output + i];
  });
  used_taps = std::max<int64_t>(end_tap - first_tap, 0);
  terms.resize(std::reduce(ends.begin(), ends.end()));
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), 0);
  for_each_tap_run(axes, [&](const TapRun& run) {
    for (int64_t i = 0; i < run.count; ++i) {
      terms[ends[run.output + i]++] = {static_cast<int32_t>(run.input + i * axes.back().stride),
                                       static_cast<int32_t>(run.tap - first_tap)};
    }
  });
}

PaddedLayout::PaddedLayout(SlidingAxes axes)
    : first_axis(axes.front()),
      rank(std::ssize(axes)),
      input_size(volume(axes, &SlidingAxis::input)),
      output_size(volume(axes, &SlidingAxis::output)),
      line_length(axes.back().output),
      copy_step(axes.back().stride),
      line_offsets{0},
      tap_lists(axes) {
  const SlidingAxis& last = axes.back();
  const int64_t reach = checked_mul(last.taps - 1, last.dilation);
  const int64_t phases = std::min(last.stride, reach + 1), phase_length = last.output + reach / last.stride;
  size = checked_mul(phases, phase_length);
  require_modest(size, input_size + output_size);
  for (int64_t at = 0; at <= reach; at += last.dilation) {
    tap_offsets.push_back(at % last.stride * phase_length + at / last.stride);
  }
  for (int64_t phase = 0; phase < phases; ++phase) {
    const auto [first, end] = steps_inside(phase - last.pad, last.stride, phase_length, last.input);
    if (first < end)
      copies.push_back({phase - last.pad + first * last.stride, phase * phase_length + first, end - first});
  }

  int64_t input_pitch = last.input;
  for (auto axis = axes.rbegin() + 1; axis != axes.rend(); ++axis) {
    // With one tap, the rows that the stride skips need no place.
    const int64_t skip = axis->taps == 1 ? axis->stride : 1;
    const int64_t rows = ceil_div(padded_extent(*axis), skip);
    require_modest(checked_mul(size, rows), input_size + output_size);
    repeat_offsets(tap_offsets, axis->taps, checked_mul(axis->dilation, size));
    repeat_offsets(line_offsets, axis->output, checked_mul(axis->stride / skip, size));
    const std::vector<Copy> inner = std::exchange(copies, {});
    const auto [first, end] = steps_inside(-axis->pad, skip, rows, axis->input);
    copies.reserve(inner.size() * (end - first));
    for (int64_t row = first; row < end; ++row) {
      for (const Copy& copy : inner) {
        copies.push_back({copy.from + (row * skip - axis->pad) * input_pitch, copy.to + row * size, copy.count});
      }
    }
    size *= rows;
    input_pitch *= axis->input;
  }
  size += kWidestVector;
}

}  // namespace onnxscope::simd
