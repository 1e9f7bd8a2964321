#pragma once

#include <cstdint>

// Functions of one contiguous row. They run on the calling thread, and `y` may be `x`.
namespace onnxscope::simd {

struct Moments {
  float mean;
  float variance;
};

struct Extremes {
  float min;
  float max;
};

float sum(const float* x, int64_t size);
float dot(const float* a, const float* b, int64_t size);
Moments moments(const float* x, int64_t size);

// totals += x, and y = totals. They are doubles, so that they do not drift however many rows are added.
void accumulate(const float* x, double* totals, float* y, int64_t size);

// Both are NaN when an element is. An empty row gives {+infinity, -infinity}.
Extremes extremes(const float* x, int64_t size);

// y = exp(x - maximum), where no element is above `maximum`. Returns the sum of y, which may be null.
float exp_below(const float* x, float maximum, float* y, int64_t size);

// x = fill, wherever `keep` is zero.
void fill_unless(const uint8_t* keep, float fill, float* x, int64_t size);

void softmax(const float* x, float* y, int64_t size);
// Of several lines at once, a lane each, which suits lines that are short or not contiguous. Their elements are `inner`
// apart. Where that is 1 the lines follow each other, and otherwise they lie side by side.
void softmax_across(const float* x, float* y, int64_t size, int64_t inner, int64_t lines);
void log_softmax(const float* x, float* y, int64_t size);

// y = (x - mean) * factor * scale + bias, where `scale` and `bias` are rows too, or null.
void normalize(const float* x, float mean, float factor, const float* scale, const float* bias, float* y, int64_t size);

Moments layer_norm(const float* x, const float* scale, const float* bias, float epsilon, float* y, int64_t size);

// Returns the mean square.
float rms_norm(const float* x, const float* scale, const float* bias, float epsilon, float* y, int64_t size);

}  // namespace onnxscope::simd
