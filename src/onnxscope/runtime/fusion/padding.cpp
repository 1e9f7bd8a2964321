#include <utility>

#include "onnxscope/rewrite/patterns/patterns.h"
#include "onnxscope/runtime/fusion/patterns.h"

namespace onnxscope {

// A convolution pads with zeros for nothing.
void fuse_padding(Rewriter& rewriter, Step& step) {
  std::optional<Shape> pads =
      step.node->is("Conv") ? find_padded_convolution(rewriter.view(), *step.node) : std::nullopt;
  if (!pads) return;
  Node node = *step.node;
  node.inputs[0] = input_of(*rewriter.producer(node.inputs[0]), 0);
  rewriter.add_attribute(node, "pads").ints = std::move(*pads);
  rewriter.replace(step, std::move(node));
}

}  // namespace onnxscope
