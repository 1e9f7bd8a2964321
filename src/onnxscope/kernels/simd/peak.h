#pragma once

#include <cstdint>
#include <string_view>

// Loops that run as fast as one core can, for the caller to time.
namespace onnxscope::simd {

// The instruction set that the kernels use on this machine, such as "AVX2".
std::string_view target_name();

// Each returns how many multiply-adds it executed. A round takes from four to sixteen cycles.
int64_t run_float32_peak(int64_t rounds);
int64_t run_float64_peak(int64_t rounds);
int64_t run_int8_peak(int64_t rounds);  // without the dot-product extensions (VNNI, SDOT)

// Loads every element once.
void stream_through(const float* data, int64_t size);

}  // namespace onnxscope::simd
