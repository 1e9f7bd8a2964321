#include <utility>

#include "onnxscope/rewrite/patterns/patterns.h"
#include "onnxscope/runtime/fusion/patterns.h"

// Softmax, LayerNormalization and RMSNormalization, where an exporter spelled them out.
namespace onnxscope {

// Of 16 bits or more: LogSoftmax keeps small logarithms that its parts round to zero.
void fuse_softmax(Rewriter& rewriter, Step& step) {
  const DataType type = rewriter.fact(output_of(step)).type;
  const auto found =
      is_floating(type) && bit_width(type) >= 16 ? find_softmax(rewriter.view(), *step.node) : std::nullopt;
  if (!found) return;
  Node node = Rewriter::node_like(step, found->logarithmic ? "LogSoftmax" : "Softmax", {found->x}, step);
  node.opset = 13;  // the first to take one axis
  rewriter.add_attribute(node, "axis").i = found->axis;
  rewriter.replace(step, std::move(node));
}

void fuse_normalization(Rewriter& rewriter, Step& step) {
  const auto found =
      rewriter.is_float(output_of(step)) ? find_normalization(rewriter.view(), *step.node) : std::nullopt;
  if (!found || !rewriter.is_float(found->scale)) return;
  Step& last = rewriter.step_of(found->last());
  Node node = Rewriter::node_like(step, found->centred ? "LayerNormalization" : "RMSNormalization",
                                  {found->x, found->scale}, last);
  if (found->bias != kAbsent) node.inputs.push_back(found->bias);
  rewriter.add_attribute(node, "axis").i = found->axis;
  rewriter.add_attribute(node, "epsilon").f = static_cast<float>(found->epsilon);
  rewriter.replace(last, std::move(node));
}

}  // namespace onnxscope
