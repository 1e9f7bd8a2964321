#pragma once

#include <cstdint>

// Changes of type and layout. They run on the calling thread.
namespace onnxscope::simd {

void float16_to_float(const uint16_t* x, float* y, int64_t size);
void float_to_float16(const float* x, uint16_t* y, int64_t size);  // to nearest, ties to even

// y = saturate(round(x / scale) + zero_point), with halves rounded to even.
void quantize(const float* x, float scale, int32_t zero_point, uint8_t* y, int64_t size);
void quantize(const float* x, float scale, int32_t zero_point, int8_t* y, int64_t size);

// y = (x - zero_point) * scale
void dequantize(const uint8_t* x, float scale, int32_t zero_point, float* y, int64_t size);
void dequantize(const int8_t* x, float scale, int32_t zero_point, float* y, int64_t size);

// y[column * y_stride + row] = x[row * x_stride + column], for elements of any 4-byte type.
void transpose32(const void* x, int64_t x_stride, int64_t rows, int64_t columns, void* y, int64_t y_stride);

}  // namespace onnxscope::simd
