#include "onnxscope/kernels/elementwise/binary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/numeric.h"
#include "onnxscope/kernels/simd/special.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/elementwise.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

using simd::Binary;

// A stretch of the output. An operand's step is 1, or 0 where it is broadcast.
struct BinaryRun {
  const void* a;
  const void* b;
  void* y;
  int64_t a_step, b_step, length;
};

using RunFunction = std::function<void(const BinaryRun&)>;

int64_t element_stride(const Tensor& tensor) {
  return tensor.type() == DataType::kString ? sizeof(std::string) : bit_width(tensor.type()) / 8;
}

constexpr int64_t kTiledElements = 512;

// As with a bias for three channels that come last, where runs of the row's length would be all overhead.
bool repeats_short_row(const StridedLoop& loop) {
  const std::span<const StridedLoop::Axis> axes = loop.axes();
  if (axes.size() != 2 || axes[0].extent > kTiledElements / 8 || loop.size() < 4 * kTiledElements) return false;
  return loop.step(1) == 1 && loop.step(2) == 1 && axes[1].strides[1] != 0 && axes[1].strides[2] == 0;
}

void run_with_tiled_row(const Tensor& a, const Tensor& row, Tensor& y, FunctionRef<void(const BinaryRun&)> function) {
  const int64_t in = element_stride(a);
  const int64_t length = kTiledElements / row.size() * row.size();
  alignas(double) std::array<std::byte, kTiledElements * sizeof(double)> tiled;
  for (int64_t i = 0; i < length; i += row.size()) std::copy_n(row.data(), row.size() * in, tiled.data() + i * in);
  parallel_for("binary", y.size(), length * (kElementwiseGrain / kTiledElements), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i += length) {
      function(
          {a.data() + i * in, tiled.data(), y.mutable_data() + i * element_stride(y), 1, 1, std::min(length, end - i)});
    }
  });
}

void for_each_binary_run(const Tensor& a, const Tensor& b, Tensor& y, FunctionRef<void(const BinaryRun&)> function) {
  const StridedLoop loop = StridedLoop::broadcasting({y.shape(), a.shape(), b.shape()});
  const int64_t in = element_stride(a);
  const int64_t out = element_stride(y);
  if (repeats_short_row(loop) && b.type() != DataType::kString) return run_with_tiled_row(a, b, y, function);
  loop.run_parallel("binary", kElementwiseGrain, [&](const StridedLoop::Offsets& at, int64_t length) {
    function({a.data() + at[1] * in, b.data() + at[2] * in, y.mutable_data() + at[0] * out, loop.step(1), loop.step(2),
              length});
  });
}

void vector_run(Binary op, const BinaryRun& run) {
  const auto* a = static_cast<const float*>(run.a);
  const auto* b = static_cast<const float*>(run.b);
  auto* y = static_cast<float*>(run.y);
  if (run.a_step == 1 && run.b_step == 1) return simd::binary(op, a, b, y, run.length);
  if (run.a_step == 1) return simd::binary_right_scalar(op, a, *b, y, run.length);
  if (run.b_step == 1) return simd::binary_left_scalar(op, *a, b, y, run.length);
  simd::binary(op, a, b, y, 1);
  std::fill_n(y + 1, run.length - 1, *y);
}

template <class T, class Function>
RunFunction scalar_run(Function function) {
  return [function](const BinaryRun& run) {
    const auto [a, b, y, a_step, b_step, length] = run;
    for (int64_t i = 0; i < length; ++i) {
      static_cast<std::invoke_result_t<Function, T, T>*>(y)[i] =
          function(static_cast<const T*>(a)[i * a_step], static_cast<const T*>(b)[i * b_step]);
    }
  };
}

// Folds the inputs from the left.
Kernel folding_kernel(const KernelSetup& setup, RunFunction function) {
  const LegacyBroadcast legacy(setup.node(), setup.attributes());
  return [legacy, function = std::move(function)](KernelCall& call) {
    const int last = call.input_count() - 1;
    Tensor& y = call.output(0);
    if (last == 0) return convert(call.input(0), y);
    if (const int64_t ones = legacy.trailing_axes(call.input(0).rank(), call.input(1).rank()); ones > 0 && last == 1) {
      Shape shape = call.input(1).shape();
      shape.resize(shape.size() + ones, 1);
      return for_each_binary_run(call.input(0), call.input(1).reshaped(std::move(shape)), y, function);
    }
    Tensor partial = last > 1 ? Tensor(y.type(), y.shape()) : Tensor();  // the output may be an input too
    for (int i = 1; i <= last; ++i) {
      for_each_binary_run(i == 1 ? call.input(0) : partial, call.input(i), i == last ? y : partial, function);
    }
  };
}

template <class Function>
Kernel make_arithmetic(const KernelSetup& setup, Binary op, Function function) {
  require_same_types(setup);
  return arithmetic_kernel(setup, 0, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, float>) {
      return folding_kernel(setup, [op](const BinaryRun& run) { vector_run(op, run); });
    } else {
      return folding_kernel(setup, scalar_run<T>(function));
    }
  });
}

// The one quotient that overflows is that of the least integer by -1.
template <class T>
bool divides_by_minus_one(T divisor) {
  if constexpr (std::is_integral_v<T>) require(divisor != 0, "an integer is divided by zero");
  return std::is_same_v<T, int64_t> && divisor == T(-1);
}

constexpr auto kQuotient = []<class T>(T a, T b) -> T { return divides_by_minus_one(b) ? kMinus(T{}, a) : a / b; };
constexpr auto kLeaky = []<class T>(T x, T slope) -> T { return std::less()(x, T{}) ? kTimes(x, slope) : x; };

template <class T>
T remainder_of(T a, T b, bool truncate) {
  T rest{};
  if constexpr (std::is_floating_point_v<T>) {
    rest = std::fmod(a, b);
    if (!truncate && rest == 0) return std::copysign(rest, b);
  } else if (!divides_by_minus_one(b)) {
    rest = a % b;
  }
  return !truncate && rest != 0 && std::less()(rest, T{}) != std::less()(b, T{}) ? rest + b : rest;
}

Kernel make_mod(KernelSetup& setup) {
  require_same_types(setup);
  return arithmetic_kernel(setup, 0, [&, truncate = setup.attributes().flag("fmod")]<class T>(T) {
    return folding_kernel(setup, scalar_run<T>([truncate](T a, T b) { return remainder_of(a, b, truncate); }));
  });
}

Kernel make_mean(KernelSetup& setup) {
  if (!is_floating(setup.type(0))) setup.refuse_type(0);
  require_same_types(setup);
  const Kernel sum = folding_kernel(setup, scalar_run<double>(kPlus));
  return computing_in([](DataType) { return DataType::kFloat64; }, setup,
                      [sum](KernelCall& call) {
                        sum(call);
                        Tensor& y = call.output(0);
                        for (double& element : std::span(y.mutable_data<double>(), y.size()))
                          element /= call.input_count();
                      });
}

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, base = kTimes(base, base)) {
    if ((bits & 1) != 0) result = kTimes(result, base);
  }
  return result;
}

void float_power_run(const BinaryRun& run) {
  const auto* x = static_cast<const float*>(run.a);
  const auto* exponent = static_cast<const float*>(run.b);
  auto* y = static_cast<float*>(run.y);
  const float fixed_exponent = run.a_step == 1 && run.b_step == 0 ? *exponent : 0;
  if (fixed_exponent == 2) return simd::binary(Binary::kMul, x, x, y, run.length);
  if (fixed_exponent == 0.5F) return simd::unary({simd::Unary::kSqrt}, x, y, run.length);
  if (fixed_exponent == 3) {
    std::array<float, 1024> squares;
    for (int64_t i = 0; i < run.length; i += std::ssize(squares)) {
      const int64_t count = std::min<int64_t>(std::ssize(squares), run.length - i);
      simd::binary(Binary::kMul, x + i, x + i, squares.data(), count);
      simd::binary(Binary::kMul, x + i, squares.data(), y + i, count);
    }
    return;
  }
  for (int64_t i = 0; i < run.length; ++i) y[i] = std::pow(x[i * run.a_step], exponent[i * run.b_step]);
}

Kernel make_pow(KernelSetup& setup) {
  for (const int i : {0, 1}) {
    if (!is_floating(setup.type(i)) && !is_integer(setup.type(i))) setup.refuse_type(i);
  }
  if (arithmetic_type(setup.type(0)) == DataType::kFloat32) {
    return computing_in([](DataType) { return DataType::kFloat32; }, setup, folding_kernel(setup, float_power_run));
  }
  if (is_integer(setup.type(0)) && is_integer(setup.type(1))) {
    return computing_in(arithmetic_type, setup, folding_kernel(setup, scalar_run<int64_t>(integer_power)));
  }
  const RunFunction power = scalar_run<double>([](double a, double b) { return std::pow(a, b); });
  return computing_in([](DataType) { return DataType::kFloat64; }, setup, folding_kernel(setup, power));
}

template <class Compare>
Kernel make_comparison(KernelSetup& setup) {
  require_same_types(setup);
  const ComputeType operands_only = [](DataType type) {
    return type == DataType::kBool ? type : arithmetic_type(type);
  };
  const auto compare = [&]<class T>(T) {
    return computing_in(operands_only, setup, folding_kernel(setup, scalar_run<T>(Compare())));
  };
  switch (operands_only(setup.type(0))) {
    case DataType::kFloat32: return compare(float{});
    case DataType::kFloat64: return compare(double{});
    case DataType::kInt64: return compare(int64_t{});
    case DataType::kUint64: return compare(uint64_t{});
    default: setup.refuse_type(0);
  }
}

template <class Function>
Kernel make_logic(KernelSetup& setup) {
  setup.require_type(0, {DataType::kBool});
  require_same_types(setup);
  return folding_kernel(setup,
                        scalar_run<uint8_t>([](uint8_t a, uint8_t b) -> bool { return Function()(a != 0, b != 0); }));
}

Kernel make_equal(KernelSetup& setup) {
  if (setup.type(0) == DataType::kBool) return make_logic<std::equal_to<>>(setup);
  if (setup.type(0) != DataType::kString) return make_comparison<std::equal_to<>>(setup);
  require_same_types(setup);
  return folding_kernel(setup, scalar_run<std::string>(std::equal_to()));
}

Kernel make_string_concat(KernelSetup& setup) {
  setup.require_type(0, {DataType::kString});
  require_same_types(setup);
  return folding_kernel(setup, scalar_run<std::string>(std::plus<std::string>()));
}

// Every integer is widened to 64 bits, with its sign.
Kernel make_on_bits(const KernelSetup& setup, RunFunction function) {
  if (!is_integer(setup.type(0))) setup.refuse_type(0);
  require_same_types(setup);
  return computing_in(arithmetic_type, setup, folding_kernel(setup, std::move(function)));
}

template <class Function>
Kernel make_bitwise(KernelSetup& setup) {
  return make_on_bits(setup, scalar_run<uint64_t>(Function()));
}

Kernel make_bit_shift(KernelSetup& setup) {
  const bool left = setup.attributes().choice("direction", {"LEFT", "RIGHT"}) == 0;
  return make_on_bits(
      setup, scalar_run<uint64_t>([left, with_sign = is_signed(setup.type(0))](uint64_t x, uint64_t by) -> uint64_t {
        if (!left && with_sign) return static_cast<int64_t>(x) >> std::min<uint64_t>(by, 63);
        return by > 63 ? 0 : left ? x << by : x >> by;
      }));
}

// Chooses without a branch, since a mask may have no pattern.
template <class Bits>
void select_bits(const StridedLoop& loop, const Tensor& condition, const Tensor& yes, const Tensor& no, Tensor& y) {
  loop.run_parallel("where", kElementwiseGrain, [&](const StridedLoop::Offsets& at, int64_t length) {
    Bits* out = y.mutable_data<Bits>() + at[0];
    const uint8_t* mask = condition.data<uint8_t>() + at[1];
    const Bits* first = yes.data<Bits>() + at[2];
    const Bits* second = no.data<Bits>() + at[3];
    const StridedLoop::Offsets step = loop.axes()[0].strides;
    if (sizeof(Bits) == 4 && step[1] == 1) return simd::select32(mask, first, step[2], second, step[3], out, length);
    for (int64_t i = 0; i < length; ++i) {
      const Bits chosen = Bits{0} - (mask[i * step[1]] != 0);
      out[i] = (first[i * step[2]] & chosen) | (second[i * step[3]] & ~chosen);
    }
  });
}

Kernel make_where(KernelSetup& setup) {
  setup.require_type(0, {DataType::kBool});
  require_same_types(setup, 1);
  return [](KernelCall& call) { broadcast_select(call.input(0), call.input(1), call.input(2), call.output(0)); };
}

}  // namespace

void broadcast_binary(Binary op, const Tensor& a, const Tensor& b, Tensor& y) {
  for_each_binary_run(a, b, y, [op](const BinaryRun& run) { vector_run(op, run); });
}

void broadcast_select(const Tensor& condition, const Tensor& yes, const Tensor& no, Tensor& y) {
  const StridedLoop loop = StridedLoop::broadcasting({y.shape(), condition.shape(), yes.shape(), no.shape()});
  if (bit_width(y.type()) == 64) return select_bits<uint64_t>(loop, condition, yes, no, y);
  if (bit_width(y.type()) == 32) return select_bits<uint32_t>(loop, condition, yes, no, y);
  if (bit_width(y.type()) == 16) return select_bits<uint16_t>(loop, condition, yes, no, y);
  if (bit_width(y.type()) == 8) return select_bits<uint8_t>(loop, condition, yes, no, y);
  const std::array<Copier, 2> copy{Copier(yes, y), Copier(no, y)};
  loop.run_parallel("where", copy[0].grain(), [&](const StridedLoop::Offsets& at, int64_t length) {
    for (int64_t i = 0; i < length; ++i) {
      const int side = condition.data<uint8_t>()[at[1] + i * loop.step(1)] != 0 ? 0 : 1;
      copy[side](at[0] + i, at[2 + side] + i * loop.step(2 + side));
    }
  });
}

void add_binary_kernels(KernelTable& table) {
  const auto arithmetic = [&](std::string_view name, Binary op, auto function) {
    table.add(
        {kOnnx, name, [=](KernelSetup& setup) { return make_arithmetic(setup, op, function); }, Aliasing::kInPlace});
  };
  arithmetic("Add", Binary::kAdd, kPlus);
  arithmetic("Sum", Binary::kAdd, kPlus);
  arithmetic("Sub", Binary::kSub, kMinus);
  arithmetic("Mul", Binary::kMul, kTimes);
  arithmetic("Div", Binary::kDiv, kQuotient);
  arithmetic("Min", Binary::kMin, kLesser);
  arithmetic("Max", Binary::kMax, kGreater);
  arithmetic("PRelu", Binary::kPRelu, kLeaky);
  table.add({kOnnx, "Mean", make_mean});
  table.add({kOnnx, "Mod", make_mod, Aliasing::kInPlace});
  table.add({kOnnx, "Pow", make_pow, Aliasing::kInPlace});
  table.add({kOnnx, "Equal", make_equal});
  table.add({kOnnx, "Less", make_comparison<std::less<>>});
  table.add({kOnnx, "LessOrEqual", make_comparison<std::less_equal<>>});
  table.add({kOnnx, "Greater", make_comparison<std::greater<>>});
  table.add({kOnnx, "GreaterOrEqual", make_comparison<std::greater_equal<>>});
  table.add({kOnnx, "And", make_logic<std::bit_and<>>});
  table.add({kOnnx, "Or", make_logic<std::bit_or<>>});
  table.add({kOnnx, "Xor", make_logic<std::bit_xor<>>});
  table.add({kOnnx, "BitwiseAnd", make_bitwise<std::bit_and<>>});
  table.add({kOnnx, "BitwiseOr", make_bitwise<std::bit_or<>>});
  table.add({kOnnx, "BitwiseXor", make_bitwise<std::bit_xor<>>});
  table.add({kOnnx, "BitShift", make_bit_shift});
  table.add({kOnnx, "StringConcat", make_string_concat});
  table.add({kOnnx, "Where", make_where});
}

}  // namespace onnxscope
