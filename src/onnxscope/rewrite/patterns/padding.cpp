#include <algorithm>

#include "onnxscope/base/checked.h"
#include "onnxscope/graph/attributes.h"
#include "onnxscope/rewrite/patterns/patterns.h"

namespace onnxscope {
namespace {

// Our convolution refuses padding that dwarfs its input. Up to this many times one element, that cannot happen.
constexpr double kMostSpread = 128;

// The widths before each axis and then after each, where a Pad only adds zeros.
std::optional<Shape> zero_padding(const GraphView& view, const Node& pad) {
  const Attributes attributes(pad);
  const bool zeros = pad.has_input(2) ? view.scalar(pad, 2) == 0 : attributes.real("value", 0) == 0;
  if (!zeros || attributes.text("mode", "constant") != "constant" || pad.has_input(3)) return std::nullopt;
  std::optional<Shape> widths = view.integers(pad, "pads", 1);
  return widths && std::ranges::none_of(*widths, [](int64_t width) { return width < 0; }) ? widths : std::nullopt;
}

}  // namespace

std::optional<Shape> find_padded_convolution(const GraphView& view, const Node& convolution) {
  const Node* pad = convolution.is("Conv") ? view.private_producer(convolution.inputs[0]) : nullptr;
  const std::optional<Shape> widths = pad != nullptr && pad->is("Pad") ? zero_padding(view, *pad) : std::nullopt;
  const Attributes attributes(convolution);
  if (!widths || attributes.text("auto_pad", "NOTSET") != "NOTSET") return std::nullopt;
  const size_t rank = widths->size() / 2;
  if (rank < 3 || view.rank(pad->inputs[0]) != rank) return std::nullopt;

  Shape pads = attributes.integers("pads");
  if (pads.empty()) pads.resize(2 * (rank - 2));
  if (pads.size() != 2 * (rank - 2)) return std::nullopt;
  auto next = pads.begin();
  for (size_t i = 0; i < 2 * rank; ++i) {
    if (i % rank >= 2) {
      *next = checked_add(*next, (*widths)[i]);
      ++next;
    } else if ((*widths)[i] != 0) {
      return std::nullopt;
    }
  }
  double spread = 1;
  for (size_t axis = 0; axis < rank - 2; ++axis)
    spread *= 1 + static_cast<double>(pads[axis]) + static_cast<double>(pads[axis + rank - 2]);
  return spread <= kMostSpread ? std::optional(pads) : std::nullopt;
}

}  // namespace onnxscope
