#include "onnxscope/kernels/simd/bandwidth.h"

#include "onnxscope/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/bandwidth.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

constexpr int64_t kLineFloats = 16, kPrefetchFloats = 512;

// Calls `step(stream, index)` for each vector, a cache line at a time from each stream in turn: one stream cannot keep
// the memory busy.
template <int kStreams, class Step>
HWY_INLINE void for_streams(int64_t bytes, const Step& step) {
  const int64_t part = bytes / static_cast<int64_t>(sizeof(float)) / kStreams;
  for (int64_t line = 0; line < part; line += kLineFloats) {
    ONNXSCOPE_UNROLL
    for (int stream = 0; stream < kStreams; ++stream) {
      ONNXSCOPE_UNROLL
      for (int64_t i = 0; i < kLineFloats; i += kLanes) step(stream, stream * part + line + i);
    }
  }
}

template <int kStreams, bool kPrefetches>
HWY_INLINE void read_streams(const float* from, int64_t bytes) {
  Floats seen[kStreams];
  ONNXSCOPE_UNROLL
  for (Floats& each : seen) each = splat(0);
  const int64_t last = bytes / static_cast<int64_t>(sizeof(float)) - 1;
  for_streams<kStreams>(bytes, [&](int stream, int64_t i) ONNXSCOPE_LAMBDA {
    if (kPrefetches && i % kLineFloats == 0) __builtin_prefetch(from + std::min(i + kPrefetchFloats, last), 0, 2);
    seen[stream] = hn::Or(seen[stream], load(from + i));
  });
  ONNXSCOPE_UNROLL
  for (int stream = 1; stream < kStreams; ++stream) seen[0] = hn::Or(seen[0], seen[stream]);
  [[maybe_unused]] const volatile float kept = sum_lanes(seen[0]);
}

}  // namespace

void read_floats(const float* from, int64_t bytes) { read_streams<8, false>(from, bytes); }
void prefetch_floats(const float* from, int64_t bytes) { read_streams<4, true>(from, bytes); }

void copy_floats(const float* from, int64_t bytes, float* to) {
  for_streams<2>(bytes, [&](int, int64_t i) ONNXSCOPE_LAMBDA { store(load(from + i), to + i); });
}

void stream_floats(const float* from, int64_t bytes, float* to) {
  for_streams<2>(bytes, [&](int, int64_t i) ONNXSCOPE_LAMBDA { hn::Stream(load(from + i), kFloats, to + i); });
  hwy::FlushStream();
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(target_name);
HWY_EXPORT(read_floats);
HWY_EXPORT(prefetch_floats);
HWY_EXPORT(copy_floats);
HWY_EXPORT(stream_floats);

std::string_view target_name() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

void read_bytes(const std::byte* from, int64_t size) {
  HWY_DYNAMIC_DISPATCH(read_floats)(reinterpret_cast<const float*>(from), size);
}

void read_bytes_ahead(const std::byte* from, int64_t size) {
  HWY_DYNAMIC_DISPATCH(prefetch_floats)(reinterpret_cast<const float*>(from), size);
}

void copy_bytes(const std::byte* from, int64_t size, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(copy_floats)(reinterpret_cast<const float*>(from), size, reinterpret_cast<float*>(to));
}

void stream_bytes(const std::byte* from, int64_t size, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(stream_floats)(reinterpret_cast<const float*>(from), size, reinterpret_cast<float*>(to));
}

}  // namespace onnxscope::simd
#endif
