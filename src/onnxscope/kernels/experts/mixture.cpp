// MoE and QMoE. Each token visits the few experts that the router scores highest, and takes a weighted sum of what they
// give. The tokens are grouped by expert, so that an expert's weights are read once, and only if it has a visitor.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/kernels/experts/expert_layer.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/elementwise.h"
#include "onnxscope/kernels/simd/rows.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/ops/input_checks.h"

namespace onnxscope {
namespace {

using simd::Unary;
constexpr int kRouterScores = 1, kRouterWeights = 14;
constexpr float kUnlimited = std::numeric_limits<float>::infinity();

struct Visit {
  int64_t expert, token;
  float share;
};

class Router {
 public:
  Router(const Attributes& attributes, bool is_quantized)
      : chosen_(positive_attribute(attributes, "k", 1)),
        normalizes_(attributes.flag("normalize_routing_weights")),
        normalizes_softmax_(normalizes_ || is_quantized) {  // as onnxruntime does on the CPU
    if (attributes.flag("use_sparse_mixer")) unsupported("no kernel routes by the sparse mixer");
  }

  // Sorted by expert. They are valid until the thread's next call.
  std::span<const Visit> route(const KernelCall& call, int64_t tokens, int64_t experts) const {
    require(chosen_ <= experts, "k is {}, and there are {} experts", chosen_, experts);
    for (const int input : {kRouterScores, kRouterWeights}) {
      require(!call.has_input(input) || call.input(input).size() == checked_mul(tokens, experts),
              "input {} must have a row of {} experts for each of {} tokens", input, experts, tokens);
    }
    thread_local simd::Scratch scratch;
    const std::span visits(scratch.get<Visit>(tokens * chosen_), tokens * chosen_);
    for_each_row("route to experts", tokens, 8 * experts,
                 [&](int64_t token) { choose(call, token, experts, visits.subspan(token * chosen_, chosen_)); });
    std::ranges::sort(visits, {}, [](const Visit& visit) { return std::pair(visit.expert, visit.token); });
    return visits;
  }

 private:
  void choose(const KernelCall& call, int64_t token, int64_t experts, std::span<Visit> visits) const {
    thread_local simd::Scratch order_scratch, share_scratch;
    const float* scores = input_floats(call, kRouterScores) + token * experts;
    const std::span order(order_scratch.get<int64_t>(experts), experts);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + chosen_, {}, [&](int64_t expert) {
      return std::pair(std::isnan(scores[expert]) ? kUnlimited : -scores[expert], expert);
    });

    auto* shares = share_scratch.get<float>(experts);
    const bool is_given = call.has_input(kRouterWeights);
    if (is_given) {
      std::copy_n(input_floats(call, kRouterWeights) + token * experts, experts, shares);
    } else {
      simd::softmax(scores, shares, experts);
    }
    float total = 0;
    for (const int64_t expert : order.first(chosen_)) total += shares[expert];
    if (total == 0 || !(is_given ? normalizes_ : normalizes_softmax_)) total = 1;
    for (int64_t i = 0; i < chosen_; ++i) visits[i] = {order[i], token, shares[order[i]] / total};
  }

  int64_t chosen_;
  bool normalizes_, normalizes_softmax_;
};

// What lies between an expert's layers: a function of the first layer's outputs, which may be the gates of other
// values. Those come from a third layer, or from the first one too.
class ExpertActivation {
 public:
  ExpertActivation(const Attributes& attributes, bool has_third_layer)
      : kind_(static_cast<Kind>(
            attributes.choice("activation_type", {"relu", "gelu", "silu", "identity", "relu2", "swiglu", "geglu"}))),
        is_fused_(kind_ >= Kind::kSwiGlu && !has_third_layer),
        in_halves_(attributes.integer("swiglu_fusion", 0) == 2),
        limits_last_(attributes.flag("swiglu_limit_after_activation")),
        alpha_(attributes.real("activation_alpha", 1)),
        beta_(attributes.real("activation_beta", 0)),
        limit_(attributes.real("swiglu_limit", kUnlimited)) {}

  // The first layer's outputs, for each of the second one's inputs.
  int64_t fan() const { return is_fused_ ? 2 : 1; }

  // Fills `size` elements of `y`. `values` holds the third layer's outputs, if there is one. Overwrites its inputs.
  void operator()(float* x, float* values, float* y, int64_t size) const {
    if (is_fused_ && in_halves_) values = x + size;
    if (is_fused_ && !in_halves_) {
      for (int64_t i = 0; i < size; ++i) std::tie(y[i], x[i]) = std::pair(x[2 * i], x[2 * i + 1]);
      values = std::exchange(x, y);
    }
    if (kind_ == Kind::kSwiGlu) {
      swish_within_limit(x, y, size);
      simd::unary({Unary::kClip, -limit_, limit_}, values, values, size);
      simd::binary_right_scalar(simd::Binary::kAdd, values, beta_, values, size);
    } else {
      simd::unary({kFunctions[static_cast<int>(kind_)]}, x, y, size);
    }
    if (kind_ == Kind::kSquaredRelu) simd::binary(simd::Binary::kMul, y, y, y, size);
    if (values != nullptr) simd::binary(simd::Binary::kMul, y, values, y, size);
  }

 private:
  enum class Kind { kRelu, kGelu, kSilu, kIdentity, kSquaredRelu, kSwiGlu, kGeGlu };
  static constexpr std::array kFunctions = {Unary::kRelu, Unary::kGeluTanh,  Unary::kSilu,    Unary::kIdentity,
                                            Unary::kRelu, Unary::kQuickGelu, Unary::kGeluTanh};

  void swish_within_limit(const float* x, float* y, int64_t size) const {
    const simd::Activation swish{Unary::kQuickGelu, alpha_}, limit{Unary::kClip, -kUnlimited, limit_};
    simd::unary(limits_last_ ? swish : limit, x, y, size);
    simd::unary(limits_last_ ? limit : swish, y, y, size);
  }

  Kind kind_;
  bool is_fused_, in_halves_, limits_last_;
  float alpha_, beta_, limit_;
};

struct Mixture {
  void operator()(KernelCall& call) const {
    require(call.input(0).rank() >= 1 && call.input(kRouterScores).rank() >= 1,
            "the tokens and their scores need axes");
    const int64_t hidden = call.input(0).dim(-1), experts = call.input(kRouterScores).dim(-1);
    const std::span<const Visit> visits = router.route(call, call.input(0).size() / hidden, experts);
    const int64_t inner = second.weights_each(call, experts) / hidden;
    require(inner > 0 && first.is_given(call), "the experts have no weights");
    first.require_size(call, experts, {activation.fan() * inner, hidden});
    second.require_size(call, experts, {hidden, inner});
    if (third.is_given(call)) third.require_size(call, experts, {inner, hidden});

    std::fill_n(output_floats(call, 0), call.output(0).size(), 0);
    for (auto begin = visits.begin(); begin != visits.end();) {
      const auto end = std::ranges::upper_bound(begin, visits.end(), begin->expert, {}, &Visit::expert);
      check_interrupt();
      serve(call, {begin, end}, hidden, inner);
      begin = end;
    }
  }

  // Adds one expert's share to the result.
  void serve(const KernelCall& call, std::span<const Visit> visits, int64_t hidden, int64_t inner) const {
    const int64_t expert = visits.front().expert, rows = std::ssize(visits), wide = activation.fan() * inner;
    thread_local simd::Scratch scratch;
    auto* tokens = scratch.get<float>(checked_mul(rows, hidden + wide + 2 * inner));
    float *gates = tokens + rows * hidden, *values = gates + rows * wide, *activated = values + rows * inner;
    for (int64_t i = 0; i < rows; ++i)
      std::copy_n(input_floats(call, 0) + visits[i].token * hidden, hidden, tokens + i * hidden);

    first.apply(call, expert, {wide, hidden}, tokens, rows, gates);
    if (third.is_given(call)) third.apply(call, expert, {inner, hidden}, tokens, rows, values);
    for_each_row("expert activation", rows, 4 * wide, [&](int64_t i) {
      activation(gates + i * wide, third.is_given(call) ? values + i * inner : nullptr, activated + i * inner, inner);
    });
    second.apply(call, expert, {hidden, inner}, activated, rows, tokens);

    for (int64_t i = 0; i < rows; ++i)
      simd::add_scaled(tokens + i * hidden, visits[i].share, output_floats(call, 0) + visits[i].token * hidden, hidden);
  }

  Router router;
  ExpertActivation activation;
  ExpertLayer first, second, third;
};

Kernel make_mixture(KernelSetup& setup) {
  const auto layer = [&](int weights) { return ExpertLayer(setup, {weights, weights + 1, {}, {}}, 32); };
  return Mixture{{setup.attributes(), false}, {setup.attributes(), setup.has_input(6)}, layer(2), layer(4), layer(6)};
}

Kernel make_quantized_mixture(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  attributes.ignore({"accuracy_level", "block_size"});  // the scales' shapes tell the latter
  if (const std::string_view type = attributes.text("quant_type", "int"); type != "int")
    unsupported("no kernel takes experts that are quantised as {}", type);
  if (attributes.integer("weights_prepacked", -1) == 1)
    unsupported("no kernel takes weights that are packed for a GPU");
  for (int i = kRouterWeights + 1; i < setup.input_count(); ++i) {
    if (setup.has_input(i)) unsupported("no kernel takes input {} with weights of integers", i);
  }
  const auto layer = [&](int index) {
    const int weights = 2 + 3 * index;
    const int64_t bits = attributes.integer(fmt::format("fc{}_expert_weight_bits", index + 1),
                                            attributes.integer("expert_weight_bits", 4));
    return ExpertLayer(setup, {weights, weights + 2, weights + 1, 11 + index}, bits);
  };
  return Mixture{{attributes, true}, {attributes, setup.has_input(8)}, layer(0), layer(1), layer(2)};
}

}  // namespace

void add_expert_kernels(KernelTable& table) {
  table.add(computed_in_float32({kMicrosoft, "MoE", make_mixture}));
  table.add(computed_in_float32({kMicrosoft, "QMoE", make_quantized_mixture}, inputs_at(2, 5, 8, 11, 12, 13)));
}

}  // namespace onnxscope
