#include "onnxscope/kernels/simd/small_stencil.h"

#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/simd/gemm_block.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/simd/targets.h"
#include "onnxscope/parallel/parallel_for.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/small_stencil.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

// The operands of these two hold a vector for each place.
void fold_maxima(const TapLists& lists, const float* x, float* y) {
  const TapLists::Term* term = lists.terms.data();
  for (const int32_t end : lists.ends) {
    Floats most = splat(-kInfinity);
    for (; term < lists.terms.data() + end; ++term) most = hn::Max(load(x + term->input * kLanes), most);
    store(most, std::exchange(y, y + kLanes));
  }
}

void fold_sums(const TapLists& lists, const float* x, const float* weights, Floats scale, Floats bias, float* y) {
  const TapLists::Term* term = lists.terms.data();
  for (const int32_t end : lists.ends) {
    Floats sum = splat(0);
    for (; term < lists.terms.data() + end; ++term)
      sum = hn::MulAdd(load(weights + term->tap * kLanes), load(x + term->input * kLanes), sum);
    store(hn::MulAdd(sum, scale, bias), std::exchange(y, y + kLanes));
  }
}

}  // namespace

// At most a vector's worth of planes, which belong to one image where the channels differ.
void slide_few_planes(const PaddedLayout& layout, const Stencil& stencil, int64_t first, int64_t count) {
  const TapLists& lists = layout.tap_lists;
  const int64_t inputs = layout.input_size, outputs = layout.output_size, taps = std::ssize(layout.tap_offsets);
  thread_local Scratch scratch;
  auto *x = scratch.get<float>((inputs + outputs + lists.used_taps) * kLanes), *y = x + inputs * kLanes,
       *weights = y + outputs * kLanes;
  if (count < kLanes) std::fill_n(x, (inputs + outputs + lists.used_taps) * kLanes, 0.F);
  transpose(stencil.x + first * inputs, inputs, count, inputs, x, kLanes);
  if (stencil.weights) {
    const bool shared = stencil.channels == 1;
    const int64_t channel = first % stencil.channels;
    const auto by_lane = [&](const float* values, float absent) ONNXSCOPE_LAMBDA {
      return values == nullptr ? splat(absent) : shared ? splat(*values) : load(values + channel, count);
    };
    transpose(stencil.weights + channel * taps + lists.first_tap, shared ? 0 : taps, count, lists.used_taps, weights,
              kLanes);
    fold_sums(lists, x, weights, by_lane(stencil.scale, 1), by_lane(stencil.bias, 0), y);
    for (int64_t i = 0; stencil.factors && i < outputs; ++i)
      store(load(y + i * kLanes) * splat(stencil.factors[i]), y + i * kLanes);
  } else {
    fold_maxima(lists, x, y);
  }
  float* results = stencil.y + first * outputs;
  transpose(y, kLanes, outputs, count, results, outputs);
  if (stencil.residual)
    simd::binary(Binary::kAdd, results, stencil.residual + first * outputs, results, count * outputs);
  simd::unary(stencil.activation, results, results, count * outputs);
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(slide_few_planes);

namespace {

// The planes that may share a vector.
int64_t run_of(const Stencil& stencil) { return stencil.channels == 1 ? stencil.planes : stencil.channels; }

}  // namespace

bool suits_small_stencil(const PaddedLayout& layout, const Stencil& stencil) {
  return !layout.tap_lists.ends.empty() && stencil.multiplier == 1 && stencil.down == nullptr &&
         2 * layout.line_length <= lanes() && 2 * run_of(stencil) >= lanes();
}

void slide_across_planes(const PaddedLayout& layout, const Stencil& stencil) {
  constexpr int64_t kTermsPerThread = 8 * 1024;
  const int64_t run = run_of(stencil), width = lanes(), groups = ceil_div(run, width);
  const int64_t work = std::ssize(layout.tap_lists.terms) + layout.input_size + layout.output_size + 32;
  parallel_for("small stencil", stencil.planes / run * groups, ceil_div(kTermsPerThread, work),
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) {
                   const int64_t first = i % groups * width;
                   HWY_DYNAMIC_DISPATCH(slide_few_planes)
                   (layout, stencil, i / groups * run + first, std::min(width, run - first));
                 }
               });
}

}  // namespace onnxscope::simd
#endif
