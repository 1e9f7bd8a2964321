#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "onnxscope/runtime/fusion/patterns.h"

// Exporters spell x * gate(x) in many orders, so products and polynomials are multiplied out before they are compared.
// No exporter needs like terms to be collected, and that would hide rounding, as in (x + m) - m.
namespace onnxscope {
namespace {

using simd::Activation;
using simd::Unary;

constexpr int kDeepestExpression = 6;

using Cubic = std::array<double, 4>;  // the coefficients of 1, x, x^2 and x^3

std::optional<Cubic> add_cubics(Cubic a, const Cubic& b) {
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != 0 && b[i] != 0) return std::nullopt;
    a[i] += b[i];
  }
  return a;
}

std::optional<Cubic> multiply_cubics(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size() || result[i + j] != 0) return std::nullopt;
      result[i + j] = a[i] * b[j];
    }
  }
  return result;
}

std::optional<Cubic> as_cubic(const Rewriter& rewriter, ValueId value, ValueId x, int depth = 0) {
  if (value == x) return Cubic{0, 1};
  if (const std::optional<double> number = rewriter.factor(value, x)) return Cubic{*number};
  const Step* step = rewriter.producer(value);
  if (step == nullptr || step->node->inputs.size() != 2 || depth == kDeepestExpression) return std::nullopt;
  const std::optional<Cubic> a = as_cubic(rewriter, input_of(*step, 0), x, depth + 1);
  const std::optional<Cubic> b = a ? as_cubic(rewriter, input_of(*step, 1), x, depth + 1) : std::nullopt;
  if (!b) return std::nullopt;
  const Node& node = *step->node;
  if (node.is("Add")) return add_cubics(*a, *b);
  if (node.is("Mul")) return multiply_cubics(*a, *b);
  if (node.is("Div") && *b == Cubic{(*b)[0]}) return multiply_cubics(*a, {1 / (*b)[0]});
  if (node.is("Pow") && *a == Cubic{0, 1} && *b == Cubic{3}) return Cubic{0, 0, 0, 1};
  return std::nullopt;
}

bool is_cubic(const Rewriter& rewriter, ValueId value, ValueId x, const Cubic& exact) {
  const std::optional<Cubic> found = as_cubic(rewriter, value, x);
  return found && std::ranges::equal(*found, exact, is_close);
}

struct Factors {
  double coefficient = 1;
  std::vector<ValueId> values;
};

// Looks `depth` steps back.
void collect_factors(const Rewriter& rewriter, ValueId value, int depth, Factors& factors) {
  const Step* step = depth > 0 ? rewriter.producer(value) : nullptr;
  if (step != nullptr && step->node->is("Mul")) {
    for (const ValueId input : step->node->inputs) {
      if (const std::optional<double> number = rewriter.factor(input, other_input(*step, input))) {
        factors.coefficient *= *number;
      } else {
        collect_factors(rewriter, input, rewriter.sole_reader(input) != nullptr ? depth - 1 : 0, factors);
      }
    }
  } else if (step != nullptr && step->node->is("Div") && rewriter.factor(input_of(*step, 1), input_of(*step, 0))) {
    factors.coefficient /= *rewriter.factor(input_of(*step, 1), input_of(*step, 0));
    collect_factors(rewriter, input_of(*step, 0), rewriter.sole_reader(input_of(*step, 0)) != nullptr ? depth - 1 : 0,
                    factors);
  } else {
    factors.values.push_back(value);
  }
}

// For x * (1 + function(argument)) / 2.
std::optional<Activation> match_gelu(const Rewriter& rewriter, ValueId x, const Step& sum) {
  const size_t side = rewriter.scalar(input_of(sum, 0), x) ? 1 : 0;
  const Step* function = rewriter.producer(input_of(sum, side));
  if (function == nullptr || rewriter.scalar(input_of(sum, 1 - side), x) != 1) return std::nullopt;
  const ValueId argument = input_of(*function, 0);
  const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  if (function->node->is("Erf") && is_cubic(rewriter, argument, x, {0, 1 / std::numbers::sqrt2}))
    return Activation{Unary::kGelu};
  if (function->node->is("Tanh") && is_cubic(rewriter, argument, x, {0, slope, 0, slope * 0.044715})) {
    return Activation{Unary::kGeluTanh};
  }
  return std::nullopt;
}

// For coefficient * x * gate.
std::optional<Activation> match_gated(const Rewriter& rewriter, double coefficient, ValueId x, const Step* gate) {
  if (gate == nullptr) return std::nullopt;
  if (gate->node->is("Add") && coefficient == 0.5) return match_gelu(rewriter, x, *gate);
  const std::optional<Activation> function = activation_of(rewriter, *gate);
  const std::optional<Cubic> argument = function ? as_cubic(rewriter, input_of(*gate, 0), x) : std::nullopt;
  if (!argument) return std::nullopt;
  const double slope = (*argument)[1];
  if (function->kind == Unary::kSigmoid && coefficient == 1 && *argument == Cubic{0, slope}) {
    return Activation{Unary::kQuickGelu, static_cast<float>(slope)};
  }
  const bool hard_sigmoid = function->kind == Unary::kHardSigmoid && coefficient == 1 && *argument == Cubic{0, 1} &&
                            is_close(function->alpha, 1.0 / 6) && function->beta == 0.5;
  const bool clipped = function->kind == Unary::kClip && is_close(coefficient, 1.0 / 6) && *argument == Cubic{3, 1} &&
                       function->alpha == 0 && function->beta == 6;
  return hard_sigmoid || clipped ? std::optional(Activation{Unary::kHardSwish}) : std::nullopt;
}

std::optional<Activation> clip_of(const Rewriter& rewriter, const Step& step) {
  const auto bound = [&](std::string_view name, size_t index, float widest) -> std::optional<double> {
    if (!step.node->has_input(index)) return Attributes(*step.node).real(name, widest);
    return rewriter.scalar(input_of(step, index), input_of(step, 0));
  };
  const std::optional<double> low = bound("min", 1, -std::numeric_limits<float>::infinity());
  const std::optional<double> high = bound("max", 2, std::numeric_limits<float>::infinity());
  if (!low || !high || !(*low <= *high)) return std::nullopt;
  return Activation{Unary::kClip, static_cast<float>(*low), static_cast<float>(*high)};
}

Node standard_activation(Rewriter& rewriter, const Step& last, ValueId x, Activation activation) {
  const bool is_swish = activation.kind == Unary::kQuickGelu;
  Node node = Rewriter::node_like(last,
                                  is_swish                               ? "Swish"
                                  : activation.kind == Unary::kHardSwish ? "HardSwish"
                                                                         : "Gelu",
                                  {x}, last);
  if (is_swish) rewriter.add_attribute(node, "alpha").f = activation.alpha;
  if (activation.kind == Unary::kGeluTanh) rewriter.add_attribute(node, "approximate").s = "tanh";
  return node;
}

}  // namespace

std::optional<Activation> activation_of(const Rewriter& rewriter, const Step& step) {
  const Node& node = *step.node;
  const Attributes attributes(node);
  if (!rewriter.is_float(input_of(step, 0))) return std::nullopt;
  if (node.is("Relu")) return Activation{Unary::kRelu};
  if (node.is("Clip")) return clip_of(rewriter, step);
  if (node.is("LeakyRelu")) return Activation{Unary::kLeakyRelu, attributes.real("alpha", 0.01F)};
  if (node.is("Sigmoid")) return Activation{Unary::kSigmoid};
  if (node.is("HardSigmoid"))
    return Activation{Unary::kHardSigmoid, attributes.real("alpha", 0.2F), attributes.real("beta", 0.5F)};
  if (node.is("HardSwish")) return Activation{Unary::kHardSwish};
  if (node.is("Tanh")) return Activation{Unary::kTanh};
  if (node.is("Swish") && attributes.real("alpha", 1) == 1) return Activation{Unary::kSilu};
  if (node.is("Swish")) return Activation{Unary::kQuickGelu, attributes.real("alpha")};
  if (node.is("Gelu") && attributes.text("approximate", "none") == "none") return Activation{Unary::kGelu};
  if (node.is("Gelu") && attributes.text("approximate") == "tanh") return Activation{Unary::kGeluTanh};
  return std::nullopt;
}

void fuse_activation(Rewriter& rewriter, Step& step) {
  if (!(step.node->is("Mul") || step.node->is("Div")) || !rewriter.is_float(output_of(step))) return;
  Factors factors;
  collect_factors(rewriter, output_of(step), 2, factors);
  if (factors.values.size() != 2) return;
  for (const size_t side : {0, 1}) {
    const ValueId x = factors.values[side];
    const std::optional<Activation> gated =
        match_gated(rewriter, factors.coefficient, x, rewriter.producer(factors.values[1 - side]));
    if (!gated) continue;
    rewriter.replace(step, standard_activation(rewriter, step, x, *gated));
    return;
  }
}

}  // namespace onnxscope
