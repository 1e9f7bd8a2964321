#include "onnxscope/kernels/contraction/gate_activations.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/special.h"

namespace onnxscope {
namespace {

template <simd::Unary kKind>
void unary_gate(float alpha, float beta, const float* x, float* y, int64_t size) {
  simd::unary({kKind, alpha, beta}, x, y, size);
}

template <simd::Special kKind>
void special_gate(float alpha, float /*beta*/, const float* x, float* y, int64_t size) {
  simd::special(kKind, alpha, 1, x, y, size);
}

void affine_gate(float alpha, float beta, const float* x, float* y, int64_t size) {
  simd::scale_shift(x, alpha, beta, y, size);
}

void scaled_tanh_gate(float alpha, float beta, const float* x, float* y, int64_t size) {
  simd::scale_shift(x, beta, 0, y, size, {simd::Unary::kTanh});
  simd::binary_right_scalar(simd::Binary::kMul, y, alpha, y, size);
}

void thresholded_gate(float alpha, float /*beta*/, const float* x, float* y, int64_t size) {
  std::transform(x, x + size, y, [alpha](float value) { return value > alpha ? value : 0; });
}

void softsign_gate(float /*alpha*/, float /*beta*/, const float* x, float* y, int64_t size) {
  std::transform(x, x + size, y, [](float value) { return value / (1 + std::abs(value)); });
}

struct NamedGateActivation {
  std::string_view name;
  GateActivation::Function function;
  std::optional<float> alpha, beta;  // the defaults of those that it takes
};

constexpr NamedGateActivation kGateActivations[] = {
    {"sigmoid", unary_gate<simd::Unary::kSigmoid>},
    {"tanh", unary_gate<simd::Unary::kTanh>},
    {"relu", unary_gate<simd::Unary::kRelu>},
    {"leakyrelu", unary_gate<simd::Unary::kLeakyRelu>, 0.01F},
    {"hardsigmoid", unary_gate<simd::Unary::kHardSigmoid>, 0.2F, 0.5F},
    {"affine", affine_gate, 1, 0},
    {"thresholdedrelu", thresholded_gate, 1},
    {"scaledtanh", scaled_tanh_gate, 1, 1},
    {"elu", special_gate<simd::Special::kSelu>, 1},
    {"softsign", softsign_gate},
    {"softplus", special_gate<simd::Special::kSoftplus>},
};

}  // namespace

// Each takes its alpha and beta, if it has them, from the front of the two lists.
std::vector<GateActivation> gate_activations(const Attributes& attributes, const RecurrentAttributes& layer) {
  using Cell = RecurrentAttributes::Cell;
  std::vector<std::string> names = attributes.texts("activations");
  std::vector<std::string> defaults(layer.cell == Cell::kLstm ? 2 : 1, "tanh");
  if (layer.cell != Cell::kPlain) defaults.insert(defaults.begin(), "sigmoid");
  const size_t count = defaults.size() * layer.directions();
  require(names.empty() || names.size() >= count, "it needs {} activations, but has {}", count, names.size());
  while (names.size() < count) names.insert(names.end(), defaults.begin(), defaults.end());

  std::span<const float> alphas = attributes.reals("activation_alpha"), betas = attributes.reals("activation_beta");
  const auto next = [](std::span<const float>& values, std::optional<float> fallback) {
    return !fallback || values.empty() ? fallback.value_or(0) : std::exchange(values, values.subspan(1)).front();
  };
  std::vector<GateActivation> activations;
  for (std::string& name : std::span(names).first(count)) {
    for (char& c : name) c = static_cast<char>(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
    const auto* known = std::ranges::find(kGateActivations, name, &NamedGateActivation::name);
    if (known == std::end(kGateActivations)) unsupported("no kernel takes the activation '{}'", name);
    activations.push_back({known->function, next(alphas, known->alpha), next(betas, known->beta)});
  }
  return activations;
}

}  // namespace onnxscope
