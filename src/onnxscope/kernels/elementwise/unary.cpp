#include <algorithm>
#include <cmath>
#include <limits>
#include <variant>

#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/numeric.h"
#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/special.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

using simd::Special;
using simd::Unary;

struct Coefficient {
  std::string_view name;  // of its attribute; empty where there is none
  float fallback = 0;
};

struct Coefficients {
  double alpha, beta;
};

// A function of one element. Every one has a plain definition; some have a vector form, and some an exact one.
struct UnaryFunction {
  std::string_view name;
  double (*real)(double x, Coefficients c);
  std::variant<std::monostate, Unary, Special> vector;
  Coefficient alpha, beta;
  int64_t (*integer)(int64_t x, bool is_unsigned) = nullptr;
};

double logistic_of(double x) { return 1 / (1 + std::exp(-x)); }
double softplus_of(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double selu_of(double x, Coefficients c) { return c.beta * (x < 0 ? c.alpha * std::expm1(x) : x); }
double unit_clamp(double x) { return std::clamp(x, 0.0, 1.0); }

template <double (*kFunction)(double)>
double plain(double x, Coefficients /*unused*/) {
  return kFunction(x);
}

using C = Coefficients;
constexpr std::monostate kScalarOnly;

// clang-format off
constexpr UnaryFunction kUnaryFunctions[] = {
    {"Abs", plain<::fabs>, Unary::kAbs, {}, {},
     [](int64_t x, bool is_unsigned) { return x < 0 && !is_unsigned ? kMinus(int64_t{}, x) : x; }},
    {"Neg", [](double x, C) { return -x; }, Unary::kNeg, {}, {}, [](int64_t x, bool) { return kMinus(int64_t{}, x); }},
    {"Relu", [](double x, C) { return std::max(x, 0.0); }, Unary::kRelu, {}, {},
     [](int64_t x, bool is_unsigned) { return x < 0 && !is_unsigned ? 0 : x; }},
    {"Sign", [](double x, C) { return x > 0 ? 1 : x < 0 ? -1 : x; }, Unary::kSign},
    {"Acos", plain<::acos>}, {"Acosh", plain<::acosh>}, {"Asin", plain<::asin>}, {"Asinh", plain<::asinh>},
    {"Atan", plain<::atan>}, {"Atanh", plain<::atanh>}, {"Cosh", plain<::cosh>}, {"Sinh", plain<::sinh>},
    {"Tan", plain<::tan>}, {"Expm1", plain<::expm1>}, {"Log1p", plain<::log1p>},
    {"Cos", plain<::cos>, Special::kCos},
    {"Sin", plain<::sin>, Special::kSin},
    {"Softplus", plain<softplus_of>, Special::kSoftplus},
    {"Ceil", plain<::ceil>, Unary::kCeil},
    {"Erf", plain<::erf>, Unary::kErf},
    {"Exp", plain<::exp>, Unary::kExp},
    {"Floor", plain<::floor>, Unary::kFloor},
    {"Log", plain<::log>, Unary::kLog},
    {"Round", plain<::nearbyint>, Unary::kRound},
    {"Sigmoid", plain<logistic_of>, Unary::kSigmoid},
    {"Sqrt", plain<::sqrt>, Unary::kSqrt},
    {"Tanh", plain<::tanh>, Unary::kTanh},
    {"Reciprocal", [](double x, C) { return 1 / x; }, Unary::kReciprocal},
    {"Softsign", [](double x, C) { return x / (1 + std::abs(x)); }},
    {"Mish", [](double x, C) { return x * std::tanh(softplus_of(x)); }, Special::kMish},
    {"HardSwish", [](double x, C) { return x * unit_clamp(x / 6 + 0.5); }, Unary::kHardSwish},
    {"HardSigmoid", [](double x, C c) { return unit_clamp(c.alpha * x + c.beta); }, Unary::kHardSigmoid,
     {"alpha", 0.2F}, {"beta", 0.5F}},
    {"LeakyRelu", [](double x, C c) { return x < 0 ? c.alpha * x : x; }, Unary::kLeakyRelu, {"alpha", 0.01F}},
    {"Swish", [](double x, C c) { return x * logistic_of(c.alpha * x); }, Unary::kQuickGelu, {"alpha", 1}},
    {"Elu", selu_of, Special::kSelu, {"alpha", 1}, {"", 1}},
    {"Celu", [](double x, C c) { return x < 0 ? c.alpha * std::expm1(x / c.alpha) : x; }, kScalarOnly, {"alpha", 1}},
    {"Selu", selu_of, Special::kSelu, {"alpha", 1.67326319F}, {"gamma", 1.05070102F}},
    {"ThresholdedRelu", [](double x, C c) { return x > c.alpha ? x : 0; }, kScalarOnly, {"alpha", 1}},
    {"Shrink", [](double x, C c) { return x < -c.alpha ? x + c.beta : x > c.alpha ? x - c.beta : 0; }, kScalarOnly,
     {"lambd", 0.5F}, {"bias", 0}},
    // Retired
    {"Affine", [](double x, C c) { return c.alpha * x + c.beta; }, kScalarOnly, {"alpha", 1}, {"beta", 0}},
    {"Scale", [](double x, C c) { return c.alpha * x; }, kScalarOnly, {"scale", 1}},
    {"ScaledTanh", [](double x, C c) { return c.alpha * std::tanh(c.beta * x); }, kScalarOnly,
     {"alpha", 1}, {"beta", 1}},
    {"ParametricSoftplus", [](double x, C c) { return c.alpha * softplus_of(c.beta * x); }, kScalarOnly,
     {"alpha", 1}, {"beta", 1}},
};
// clang-format on

constexpr int64_t kScalarFunctionGrain = 2048;

template <class In, class Out = In, class Function>
void map_elements(KernelCall& call, int64_t grain, const Function& function) {
  const In* x = call.input(0).data<In>();
  Out* y = call.output(0).mutable_data<Out>();
  parallel_for("map", call.input(0).size(), grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = static_cast<Out>(function(x[i]));
  });
}

void map_vectors(KernelCall& call, simd::Activation function) {
  const auto* x = call.input(0).data<float>();
  auto* y = call.output(0).mutable_data<float>();
  parallel_for("unary", call.input(0).size(), kElementwiseGrain,
               [&](int64_t begin, int64_t end) { simd::unary(function, x + begin, y + begin, end - begin); });
}

void map_special(KernelCall& call, Special kind, float alpha, float beta) {
  parallel_for("unary", call.input(0).size(), kElementwiseGrain / 2, [&](int64_t begin, int64_t end) {
    simd::special(kind, alpha, beta, call.input(0).data<float>() + begin, call.output(0).mutable_data<float>() + begin,
                  end - begin);
  });
}

Kernel make_unary(const UnaryFunction& function, const KernelSetup& setup) {
  const auto read = [&](const Coefficient& coefficient) {
    return coefficient.name.empty() ? coefficient.fallback
                                    : setup.attributes().real(coefficient.name, coefficient.fallback);
  };
  const float alpha = read(function.alpha);
  const float beta = read(function.beta);
  const DataType type = setup.type(0);
  if (!is_floating(type) && !is_integer(type)) setup.refuse_type(0);
  if (is_integer(type) && function.integer != nullptr) {
    return computing_in(arithmetic_type, setup, [&function, is_unsigned = !is_signed(type)](KernelCall& call) {
      map_elements<int64_t>(call, kElementwiseGrain, [&](int64_t x) { return function.integer(x, is_unsigned); });
    });
  }
  const auto scalar = [real = function.real, alpha, beta](double x) { return real(x, {alpha, beta}); };
  if (arithmetic_type(type) != DataType::kFloat32) {
    return computing_in([](DataType) { return DataType::kFloat64; }, setup,
                        [scalar](KernelCall& call) { map_elements<double>(call, kScalarFunctionGrain, scalar); });
  }
  return computing_in(arithmetic_type, setup, [=, vector = function.vector](KernelCall& call) {
    if (const Unary* kind = std::get_if<Unary>(&vector)) return map_vectors(call, {*kind, alpha, beta});
    if (const Special* kind = std::get_if<Special>(&vector)) return map_special(call, *kind, alpha, beta);
    map_elements<float>(call, kScalarFunctionGrain, scalar);
  });
}

template <class T>
T clip_bound(const KernelCall& call, int index, std::optional<float> attribute, T none) {
  if (call.has_input(index)) return call.input(index).data<T>()[0];
  if constexpr (std::is_floating_point_v<T>) return attribute.value_or(none);
  return none;
}

Kernel make_clip(KernelSetup& setup) {
  require_same_types(setup);
  const auto attribute = [&](std::string_view name) {
    const bool given = is_floating(setup.type(0)) && setup.attributes().has(name);
    return given ? std::optional(setup.attributes().real(name)) : std::nullopt;
  };
  return arithmetic_kernel(setup, 0, [least = attribute("min"), most = attribute("max")]<class T>(T) -> Kernel {
    return [=](KernelCall& call) {
      using Limits = std::numeric_limits<T>;
      const T low = clip_bound(call, 1, least, Limits::has_infinity ? -Limits::infinity() : Limits::min());
      const T high = clip_bound(call, 2, most, Limits::has_infinity ? Limits::infinity() : Limits::max());
      if constexpr (std::is_same_v<T, float>) {
        map_vectors(call, {Unary::kClip, std::min(low, high), high});
      } else {
        map_elements<T>(call, kElementwiseGrain, [=](T x) { return std::min(std::max(x, low), high); });
      }
    };
  });
}

// Whether an element is NaN, negative infinity or positive infinity, of those that are sought.
Kernel make_special_test(const KernelSetup& setup, bool nan, bool negative, bool positive) {
  if (!is_floating(setup.type(0))) setup.refuse_type(0);
  const auto test = [=](auto x) { return std::isnan(x) ? nan : std::isinf(x) && (x < 0 ? negative : positive); };
  const ComputeType widened = [](DataType type) { return is_narrow_float(type) ? DataType::kFloat32 : type; };
  return computing_in(widened, setup, [test](KernelCall& call) {
    if (call.input(0).type() == DataType::kFloat32) return map_elements<float, bool>(call, kElementwiseGrain, test);
    map_elements<double, bool>(call, kElementwiseGrain, test);
  });
}

Kernel make_is_nan(KernelSetup& setup) { return make_special_test(setup, true, false, false); }

Kernel make_is_inf(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  return make_special_test(setup, false, attributes.flag("detect_negative", true),
                           attributes.flag("detect_positive", true));
}

Kernel make_not(KernelSetup& setup) {
  setup.require_type(0, {DataType::kBool});
  return [](KernelCall& call) { map_elements<uint8_t>(call, kElementwiseGrain, [](uint8_t x) { return x == 0; }); };
}

Kernel make_bitwise_not(KernelSetup& setup) {
  if (!is_integer(setup.type(0))) setup.refuse_type(0);
  return computing_in(arithmetic_type, setup, [](KernelCall& call) {
    map_elements<uint64_t>(call, kElementwiseGrain, [](uint64_t x) { return ~x; });
  });
}

Kernel make_image_scaler(KernelSetup& setup) {
  setup.require_type(0, {DataType::kFloat32, DataType::kFloat16});
  const Attributes& attributes = setup.attributes();
  return in_float32(setup, [scale = attributes.real("scale", 1), bias = attributes.reals("bias")](KernelCall& call) {
    const AxisSplit split(call.input(0).shape(), 1);
    const auto* x = call.input(0).data<float>();
    auto* y = call.output(0).mutable_data<float>();
    for (int64_t start = 0; start < call.input(0).size(); start += split.inner) {
      const float shift = bias.empty() ? 0 : bias[start / split.inner % split.extent];
      simd::scale_shift(x + start, scale, shift, y + start, split.inner);
    }
  });
}

Kernel make_cast(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  const DataType to = setup.has_input(1) ? setup.type(1) : attributes.type("to");
  if (to != setup.type(0) && (is_complex(to) || is_complex(setup.type(0)))) {
    unsupported("no kernel casts {} to {}", name_of(setup.type(0)), name_of(to));
  }
  const Narrowing narrowing{attributes.flag("saturate", true),
                            static_cast<ExponentRounding>(attributes.choice("round_mode", {"up", "down", "nearest"}))};
  return [narrowing](KernelCall& call) { convert(call.input(0), call.output(0), narrowing); };
}

Kernel make_bit_cast(KernelSetup& setup) {
  setup.attributes().ignore({"to"});
  return [](KernelCall& call) {
    Tensor& output = call.output(0);
    convert(Tensor(output.type(), output.shape(), call.input(0).bytes()), output);
  };
}

}  // namespace

void add_unary_kernels(KernelTable& table) {
  for (const UnaryFunction& function : kUnaryFunctions) {
    const auto make = [&function](KernelSetup& setup) { return make_unary(function, setup); };
    table.add({kOnnx, function.name, make, Aliasing::kInPlace});
  }
  table.add({kOnnx, "Clip", make_clip, Aliasing::kInPlace});
  table.add({kOnnx, "IsNaN", make_is_nan});
  table.add({kOnnx, "IsInf", make_is_inf});
  table.add({kOnnx, "Not", make_not, Aliasing::kInPlace});
  table.add({kOnnx, "BitwiseNot", make_bitwise_not, Aliasing::kInPlace});
  table.add({kOnnx, "ImageScaler", make_image_scaler, Aliasing::kInPlace});
  table.add({kOnnx, "Cast", make_cast, Aliasing::kInPlace});
  table.add({kOnnx, "CastLike", make_cast, Aliasing::kInPlace});
  table.add({kOnnx, "BitCast", make_bit_cast});
}

}  // namespace onnxscope
