#include <limits>
#include <utility>

#include "onnxscope/rewrite/patterns/patterns.h"
#include "onnxscope/runtime/fusion/patterns.h"

namespace onnxscope {
namespace {

using simd::Activation;
using simd::Unary;

std::optional<Activation> clip_of(const Rewriter& rewriter, const Step& step) {
  const auto bound = [&](std::string_view name, size_t index, float widest) -> std::optional<double> {
    if (!step.node->has_input(index)) return Attributes(*step.node).real(name, widest);
    return rewriter.view().scalar(*step.node, index);
  };
  const std::optional<double> low = bound("min", 1, -std::numeric_limits<float>::infinity());
  const std::optional<double> high = bound("max", 2, std::numeric_limits<float>::infinity());
  if (!low || !high || !(*low <= *high)) return std::nullopt;
  return Activation{Unary::kClip, static_cast<float>(*low), static_cast<float>(*high)};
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
  using enum GatedActivation::Kind;
  const auto found =
      rewriter.is_float(output_of(step)) ? find_gated_activation(rewriter.view(), *step.node) : std::nullopt;
  if (!found) return;
  const std::string_view op_type = found->kind == kSwish ? "Swish" : found->kind == kHardSwish ? "HardSwish" : "Gelu";
  Node node = Rewriter::node_like(step, op_type, {found->x}, step);
  if (found->kind == kSwish) rewriter.add_attribute(node, "alpha").f = static_cast<float>(found->alpha);
  if (found->kind == kGeluTanh) rewriter.add_attribute(node, "approximate").s = "tanh";
  rewriter.replace(step, std::move(node));
}

}  // namespace onnxscope
