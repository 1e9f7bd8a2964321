#pragma once

#include <cstdint>

// Changes of type and layout. They run on the calling thread.
namespace onnxscope::simd {

void float16_to_float(const uint16_t* x, float* y, int64_t size);
void bfloat16_to_float(const uint16_t* x, float* y, int64_t size);
void float_to_float16(const float* x, uint16_t* y, int64_t size);  // to nearest, ties to even

// y = saturate(round(x / scale) + zero_point), with halves rounded to even.
void quantize(const float* x, float scale, int32_t zero_point, uint8_t* y, int64_t size);
void quantize(const float* x, float scale, int32_t zero_point, int8_t* y, int64_t size);

// y = (x - zero_point) * scale
void dequantize(const uint8_t* x, float scale, int32_t zero_point, float* y, int64_t size);
void dequantize(const int8_t* x, float scale, int32_t zero_point, float* y, int64_t size);

// y = (x - zero point) * scale, from elements of 2, 4 or 8 bits, the first in the lowest. Each block has its own scale
// and zero point, and a multiple of 16 elements.
void dequantize_packed(const uint8_t* x, int bits, const float* scales, const float* zero_points, int64_t block_size,
                       float* y, int64_t blocks);

// With `flips`, the highest bit of each changes, which makes a signed byte an unsigned one that is 128 larger, and
// back.
void copy_bytes(const uint8_t* x, bool flips, uint8_t* y, int64_t size);

// y[column * y_stride + row] = x[row * x_stride + column], for elements of any 4-byte type.
void transpose32(const void* x, int64_t x_stride, int64_t rows, int64_t columns, void* y, int64_t y_stride);
// The same for bytes.
void transpose8(const void* x, int64_t x_stride, int64_t rows, int64_t columns, void* y, int64_t y_stride);

}  // namespace onnxscope::simd
