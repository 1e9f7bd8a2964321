#include "onnxscope/kernels/simd/peak.h"

#include "onnxscope/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/peak.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

template <class Tag>
HWY_INLINE void keep(Tag tag, hn::Vec<Tag> vector) {
  [[maybe_unused]] const volatile auto kept = hn::GetLane(hn::SumOfLanes(tag, vector));
}

// Returns how many lanes it stepped. The chains must fill the multipliers, and fit in sixteen registers.
template <int kChains, class Tag, class Step>
HWY_INLINE int64_t run_chains(Tag tag, int64_t rounds, const Step& step) {
  hn::Vec<Tag> chains[kChains];
  ONNXSCOPE_UNROLL
  for (int i = 0; i < kChains; ++i) chains[i] = hn::Iota(tag, rounds % 2 + i);
  for (int64_t round = 0; round < rounds; ++round) {
    ONNXSCOPE_UNROLL
    for (auto& chain : chains) chain = step(chain);
  }
  ONNXSCOPE_UNROLL
  for (const auto& chain : chains) keep(tag, chain);
  return rounds * kChains * hn::Lanes(tag);
}

template <class T>
HWY_INLINE int64_t run_float_peak(int64_t rounds) {
  const hn::ScalableTag<T> tag;
  const auto half = hn::Set(tag, T{0.5});
  return run_chains<12>(tag, rounds,
                        [&](decltype(half) chain) ONNXSCOPE_LAMBDA { return hn::MulAdd(chain, half, half); });
}

}  // namespace

int64_t run_float32_peak(int64_t rounds) { return run_float_peak<float>(rounds); }
int64_t run_float64_peak(int64_t rounds) { return run_float_peak<double>(rounds); }

int64_t run_int8_peak(int64_t rounds) {
  const Ints factors = splat_int(0x00030005);
  return 2 * run_chains<8>(kInts, rounds,
                           [&](Ints chain) ONNXSCOPE_LAMBDA { return add_pair_products(chain, factors, chain); });
}

void stream_through(const float* data, int64_t size) {
  constexpr int kStreams = 4;  // one stream cannot keep the memory busy
  const int64_t part = size / (kStreams * kLanes) * kLanes;
  Floats seen[kStreams] = {splat(0), splat(0), splat(0), splat(0)};
  for (int64_t i = 0; i < part; i += kLanes) {
    ONNXSCOPE_UNROLL
    for (int s = 0; s < kStreams; ++s) seen[s] = hn::Or(seen[s], load(data + s * part + i));
  }
  for (int64_t i = kStreams * part; i < size; ++i) seen[0] = hn::Or(seen[0], splat(data[i]));
  keep(kFloats, seen[0] + seen[1] + seen[2] + seen[3]);
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(target_name);
HWY_EXPORT(run_float32_peak);
HWY_EXPORT(run_float64_peak);
HWY_EXPORT(run_int8_peak);
HWY_EXPORT(stream_through);

std::string_view target_name() { return HWY_DYNAMIC_DISPATCH(target_name)(); }
int64_t run_float32_peak(int64_t rounds) { return HWY_DYNAMIC_DISPATCH(run_float32_peak)(rounds); }
int64_t run_float64_peak(int64_t rounds) { return HWY_DYNAMIC_DISPATCH(run_float64_peak)(rounds); }
int64_t run_int8_peak(int64_t rounds) { return HWY_DYNAMIC_DISPATCH(run_int8_peak)(rounds); }
void stream_through(const float* data, int64_t size) { HWY_DYNAMIC_DISPATCH(stream_through)(data, size); }

}  // namespace onnxscope::simd
#endif
