#include "onnxscope/kernels/simd/elementwise.h"

#include "onnxscope/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxscope/kernels/simd/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "onnxscope/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnxscope::simd::HWY_NAMESPACE {
namespace {

template <class Function>
HWY_INLINE void map(const float* x, float* y, int64_t size, const Function& function) {
  for_vectors(size,
              [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA { store(function(load(x + i, count)), y + i, count); });
}

// The operands of a binary operator.
struct Varying {
  const float* data;
  HWY_INLINE Floats at(int64_t i, int64_t count) const { return load(data + i, count); }
};

struct Uniform {
  float value;
  HWY_INLINE Floats at(int64_t /*i*/, int64_t /*count*/) const { return splat(value); }
};

HWY_INLINE Floats unless_nan(Floats a, Floats b, Floats result) {
  return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), a + b, result);
}

template <class Left, class Right>
HWY_INLINE void combine(Binary op, Left left, Right right, float* y, int64_t size) {
#define ONNXSCOPE_ZIP(expression)                                    \
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA { \
    const Floats a = left.at(i, count), b = right.at(i, count);      \
    store(expression, y + i, count);                                 \
  })
  switch (op) {
    case Binary::kAdd: return ONNXSCOPE_ZIP(a + b);
    case Binary::kSub: return ONNXSCOPE_ZIP(a - b);
    case Binary::kMul: return ONNXSCOPE_ZIP(a * b);
    case Binary::kDiv: return ONNXSCOPE_ZIP(a / b);
    case Binary::kMin: return ONNXSCOPE_ZIP(unless_nan(a, b, hn::Min(a, b)));
    case Binary::kMax: return ONNXSCOPE_ZIP(unless_nan(a, b, hn::Max(a, b)));
    case Binary::kPRelu: return ONNXSCOPE_ZIP(hn::IfThenElse(a < splat(0), a * b, a));
  }
#undef ONNXSCOPE_ZIP
}

}  // namespace

void unary(Activation function, const float* from, float* to, int64_t size) {
  const Floats alpha = splat(function.alpha), beta = splat(function.beta), zero = splat(0), one = splat(1);
#define ONNXSCOPE_MAP(expression) map(from, to, size, [&](Floats x) ONNXSCOPE_LAMBDA { return expression; })
  switch (function.kind) {
    case Unary::kIdentity: return from == to ? void() : ONNXSCOPE_MAP(x);
    case Unary::kRelu: return ONNXSCOPE_MAP(hn::IfThenZeroElse(x < zero, x));
    case Unary::kClip: return ONNXSCOPE_MAP(clamp(x, alpha, beta));
    case Unary::kLeakyRelu: return ONNXSCOPE_MAP(hn::IfThenElse(x < zero, x * alpha, x));
    case Unary::kSigmoid: return ONNXSCOPE_MAP(gated(one, x));
    case Unary::kSilu: return ONNXSCOPE_MAP(gated(x, x));
    case Unary::kQuickGelu: return ONNXSCOPE_MAP(gated(x, x * alpha));
    case Unary::kHardSigmoid: return ONNXSCOPE_MAP(clamp(hn::MulAdd(x, alpha, beta), zero, one));
    case Unary::kHardSwish: return ONNXSCOPE_MAP(x * clamp(polynomial(x, 1.F / 6, 0.5F), zero, one));
    case Unary::kTanh: return ONNXSCOPE_MAP(tanh(x));
    case Unary::kGelu: return ONNXSCOPE_MAP(gelu(x));
    case Unary::kGeluTanh: return ONNXSCOPE_MAP(gelu_tanh(x));
    case Unary::kExp: return ONNXSCOPE_MAP(exp(x));
    case Unary::kLog: return ONNXSCOPE_MAP(log(x));
    case Unary::kErf: return ONNXSCOPE_MAP(erf(x));
    case Unary::kSqrt: return ONNXSCOPE_MAP(hn::Sqrt(x));
    case Unary::kAbs: return ONNXSCOPE_MAP(hn::Abs(x));
    case Unary::kNeg: return ONNXSCOPE_MAP(hn::Neg(x));
    case Unary::kSign: return ONNXSCOPE_MAP(hn::IfThenElse(hn::Abs(x) > zero, hn::CopySignToAbs(one, x), x));
    case Unary::kReciprocal: return ONNXSCOPE_MAP(one / x);
    case Unary::kFloor: return ONNXSCOPE_MAP(hn::Floor(x));
    case Unary::kCeil: return ONNXSCOPE_MAP(hn::Ceil(x));
    case Unary::kRound: return ONNXSCOPE_MAP(round_to_even(x));
  }
#undef ONNXSCOPE_MAP
}

void binary(Binary op, const float* a, const float* b, float* y, int64_t size) {
  combine(op, Varying{a}, Varying{b}, y, size);
}

void binary_right_scalar(Binary op, const float* a, float b, float* y, int64_t size) {
  combine(op, Varying{a}, Uniform{b}, y, size);
}

void binary_left_scalar(Binary op, float a, const float* b, float* y, int64_t size) {
  combine(op, Uniform{a}, Varying{b}, y, size);
}

void scale_shift(const float* from, float scale, float shift, float* to, int64_t size, Activation activation) {
  const Bounds bounds = bounds_of(activation);
  map(from, to, size, [&](Floats x) ONNXSCOPE_LAMBDA { return clamp(polynomial(x, scale, shift), bounds); });
  if (!is_clamp(activation)) HWY_NAMESPACE::unary(activation, to, to, size);
}

void add_scaled(const float* x, float scale, float* y, int64_t size) {
  for_vectors(size, [&](int64_t i, int64_t count) ONNXSCOPE_LAMBDA {
    store(hn::MulAdd(load(x + i, count), splat(scale), load(y + i, count)), y + i, count);
  });
}

}  // namespace onnxscope::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxscope::simd {

HWY_EXPORT(unary);
HWY_EXPORT(binary);
HWY_EXPORT(binary_right_scalar);
HWY_EXPORT(binary_left_scalar);
HWY_EXPORT(scale_shift);
HWY_EXPORT(add_scaled);

void unary(Activation function, const float* x, float* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(unary)(function, x, y, size);
}

void binary(Binary op, const float* a, const float* b, float* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(binary)(op, a, b, y, size);
}

void binary_right_scalar(Binary op, const float* a, float b, float* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(binary_right_scalar)(op, a, b, y, size);
}

void binary_left_scalar(Binary op, float a, const float* b, float* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(binary_left_scalar)(op, a, b, y, size);
}

void scale_shift(const float* x, float scale, float shift, float* y, int64_t size, Activation activation) {
  HWY_DYNAMIC_DISPATCH(scale_shift)(x, scale, shift, y, size, activation);
}

void add_scaled(const float* x, float scale, float* y, int64_t size) {
  HWY_DYNAMIC_DISPATCH(add_scaled)(x, scale, y, size);
}

}  // namespace onnxscope::simd
#endif
