#pragma once

#include <cstdint>

// These run on the calling thread. An output may be one of the inputs, and nothing needs alignment.
namespace onnxscope::simd {

enum class Unary : uint8_t {
  kIdentity,
  kRelu,
  kClip,       // to [alpha, beta]
  kLeakyRelu,  // with slope alpha
  kSigmoid,
  kSilu,
  kQuickGelu,    // x * sigmoid(alpha * x)
  kHardSigmoid,  // alpha * x + beta, clipped to [0, 1]
  kHardSwish,
  kTanh,
  kGelu,
  kGeluTanh,
  kExp,
  kLog,
  kErf,
  kSqrt,
  kAbs,
  kNeg,
  kSign,
  kReciprocal,
  kFloor,
  kCeil,
  kRound,  // halves to even
};

// A function of one element, as data.
struct Activation {
  Unary kind = Unary::kIdentity;
  float alpha = 0;
  float beta = 0;
};

enum class Binary : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,  // kMin and kMax give NaN when either side is NaN
  kMax,
  kPRelu,  // a < 0 ? a * b : a
};

void unary(Activation function, const float* x, float* y, int64_t size);

void binary(Binary op, const float* a, const float* b, float* y, int64_t size);
void binary_right_scalar(Binary op, const float* a, float b, float* y, int64_t size);
void binary_left_scalar(Binary op, float a, const float* b, float* y, int64_t size);

// y = activation(x * scale + shift)
void scale_shift(const float* x, float scale, float shift, float* y, int64_t size, Activation activation = {});

// y += x * scale
void add_scaled(const float* x, float scale, float* y, int64_t size);

}  // namespace onnxscope::simd
