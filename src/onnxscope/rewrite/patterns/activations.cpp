#include <numbers>
#include <utility>

#include "onnxscope/graph/attributes.h"
#include "onnxscope/rewrite/patterns/patterns.h"

namespace onnxscope {
namespace {

enum ActivationCapture { kGated, kGate };

const char* clips_to_six(const GraphView& view, const Node& clip) {
  const auto bound = [&](std::string_view name, size_t input) {
    return clip.has_input(input) ? view.scalar(clip, input) : Attributes(clip).real(name, -1);
  };
  return bound("min", 1) == 0 && bound("max", 2) == 6 ? nullptr : "has other bounds than 0 and 6";
}

const char* rises_by_a_sixth(const GraphView& /*view*/, const Node& gate) {
  const Attributes attributes(gate);
  const bool fits = is_close(attributes.real("alpha", 0.2F), 1.0 / 6) && attributes.real("beta", 0.5F) == 0.5;
  return fits ? nullptr : "has another slope or offset";
}

std::vector<std::pair<GatedActivation::Kind, Expression>> describe_gated_activations() {
  using namespace pattern;
  using enum GatedActivation::Kind;
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi, kBend = 0.044715;
  const Expression x = any(kGated), one = number(1);
  const auto gate = [](std::string_view op_type, const Expression& argument, NodeCondition condition = nullptr) {
    return op(op_type, {argument}, condition).as(kGate);
  };
  const auto square = [&](double times) {
    return product(times, {x, x}) | product(times, {op("Pow", {x, number(2)})});
  };
  const auto cube = [&](double times) {
    return product(times, {op("Pow", {x, number(3)})}) | product(times, {x, x, x}) |
           product(times, {x, op("Pow", {x, number(2)})});
  };
  const Expression cubic = product(kSlope, {x + cube(kBend)}) | product(kSlope, {x, one + square(kBend)}) |
                           (product(kSlope, {x}) + cube(kSlope * kBend));
  return {
      {kGelu, product(0.5, {x, one + gate("Erf", product(1 / std::numbers::sqrt2, {x}))})},
      {kGeluTanh, product(0.5, {x, one + gate("Tanh", cubic)})},
      {kSwish, product(1, {x, gate("Sigmoid", scaled(x))})},
      {kHardSwish, product(1, {x, gate("HardSigmoid", x, rises_by_a_sixth)}) |
                       product(1.0 / 6, {x, gate("Clip", x + number(3), clips_to_six)})},
  };
}

}  // namespace

std::optional<GatedActivation> find_gated_activation(const GraphView& view, const Node& last, Likeness likeness) {
  static const auto kActivations = describe_gated_activations();
  if (!last.is("Mul") && !last.is("Div")) return std::nullopt;
  for (const auto& [kind, expression] : kActivations) {
    const bool is_gelu = kind == GatedActivation::Kind::kGelu || kind == GatedActivation::Kind::kGeluTanh;
    std::optional<Match> found = match(view, expression, last, is_gelu ? likeness : Likeness::kExact);
    if (!found) continue;
    return GatedActivation{{std::move(found->nodes), view.producer((*found)[kGate]), std::move(found->objection)},
                           kind,
                           (*found)[kGated],
                           found->scale};
  }
  return std::nullopt;
}

}  // namespace onnxscope
