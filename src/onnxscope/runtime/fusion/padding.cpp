#include <algorithm>
#include <utility>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/runtime/fusion/patterns.h"

namespace onnxscope {
namespace {

// A convolution refuses padding that dwarfs its input. Up to this many times one element, that cannot happen.
constexpr double kMostFusedSpread = 128;

// The widths before each axis and then after each, where a Pad only adds zeros.
std::optional<std::vector<int64_t>> zero_padding(const Rewriter& rewriter, const Step& pad) {
  const Attributes attributes(*pad.node);
  const ValueId fill = input_of(pad, 2);
  const bool zeros = fill == kAbsent ? attributes.real("value", 0) == 0 : rewriter.scalar(fill, input_of(pad, 0)) == 0;
  if (!zeros || attributes.text("mode", "constant") != "constant" || pad.node->has_input(3)) return std::nullopt;
  const Tensor* given = rewriter.constant(input_of(pad, 1));
  std::vector<int64_t> widths = given != nullptr ? given->to_ints() : attributes.integers("pads");
  if (std::ranges::any_of(widths, [](int64_t width) { return width < 0; })) return std::nullopt;
  return widths;
}

}  // namespace

// A convolution pads with zeros for nothing.
void fuse_padding(Rewriter& rewriter, Step& step) {
  const Step* pad = step.node->is("Conv") ? rewriter.producer(input_of(step, 0), "Pad") : nullptr;
  const std::optional<std::vector<int64_t>> widths = pad != nullptr ? zero_padding(rewriter, *pad) : std::nullopt;
  const Attributes attributes(*step.node);
  if (!widths || attributes.text("auto_pad", "NOTSET") != "NOTSET") return;
  const size_t rank = widths->size() / 2;
  if (rank < 3 || rewriter.rank(input_of(*pad, 0)) != rank) return;

  std::vector<int64_t> pads = attributes.integers("pads");
  if (pads.empty()) pads.resize(2 * (rank - 2));
  if (pads.size() != 2 * (rank - 2)) return;
  auto next = pads.begin();
  for (size_t i = 0; i < 2 * rank; ++i) {
    if (i % rank >= 2) {
      *next = checked_add(*next, (*widths)[i]);
      ++next;
    } else if ((*widths)[i] != 0) {
      return;
    }
  }
  double spread = 1;
  for (size_t axis = 0; axis < rank - 2; ++axis)
    spread *= 1 + static_cast<double>(pads[axis]) + static_cast<double>(pads[axis + rank - 2]);
  if (spread > kMostFusedSpread) return;
  Node node = *step.node;
  node.inputs[0] = input_of(*pad, 0);
  rewriter.add_attribute(node, "pads").ints = std::move(pads);
  rewriter.replace(step, std::move(node));
}

}  // namespace onnxscope
