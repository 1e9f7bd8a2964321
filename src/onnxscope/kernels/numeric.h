#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "onnxscope/kernels/convert.h"

// The four types that arithmetic is written for: float, double, int64_t and uint64_t. Narrower ones convert.
namespace onnxscope {

inline constexpr int64_t kElementwiseGrain = 16384;  // elements of cheap arithmetic that are worth a thread

inline DataType arithmetic_type(DataType type) {
  if (is_narrow_float(type)) return DataType::kFloat32;
  const bool is_whole = type == DataType::kBool || is_integer(type);
  return is_whole && type != DataType::kUint64 ? DataType::kInt64 : type;
}

// Calls `make` with a zero of the type that an input is computed in, and lets its kernel take the input as it is.
template <class Make>
Kernel arithmetic_kernel(const KernelSetup& setup, int input, const Make& make) {
  switch (arithmetic_type(setup.type(input))) {
    case DataType::kFloat32: return computing_in(arithmetic_type, setup, make(float{}));
    case DataType::kFloat64: return computing_in(arithmetic_type, setup, make(double{}));
    case DataType::kInt64: return computing_in(arithmetic_type, setup, make(int64_t{}));
    case DataType::kUint64: return computing_in(arithmetic_type, setup, make(uint64_t{}));
    default: setup.refuse_type(input);
  }
}

// Refuses unless the inputs from `first` on have one type.
inline void require_same_types(const KernelSetup& setup, int first = 0) {
  for (int i = first + 1; i < setup.input_count(); ++i) {
    if (setup.has_input(i) && setup.type(i) != setup.type(first)) setup.refuse_type(i);
  }
}

struct IntegerRange {
  int64_t least, most;
};

// Of bool, and of any integer type but uint64.
inline IntegerRange integer_range(DataType type) {
  if (type == DataType::kBool) return {0, 1};
  const int64_t most = INT64_MAX >> (64 - std::min(bit_width(type) + (is_signed(type) ? 0 : 1), 64));
  return {is_signed(type) ? -most - 1 : 0, most};
}

template <class T>
bool is_nan(T x) {
  return std::is_floating_point_v<T> && std::isnan(static_cast<double>(x));
}

// Integers wrap around, which signed arithmetic does not promise. Floating-point extremes pass NaN on.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

inline constexpr auto kPlus = []<class T>(T a, T b) -> T { return Wrapping<T>(a) + Wrapping<T>(b); };
inline constexpr auto kMinus = []<class T>(T a, T b) -> T { return Wrapping<T>(a) - Wrapping<T>(b); };
inline constexpr auto kTimes = []<class T>(T a, T b) -> T { return Wrapping<T>(a) * Wrapping<T>(b); };
inline constexpr auto kLesser = []<class T>(T a, T b) -> T { return a < b || is_nan(a) ? a : b; };
inline constexpr auto kGreater = []<class T>(T a, T b) -> T { return a > b || is_nan(a) ? a : b; };

}  // namespace onnxscope
