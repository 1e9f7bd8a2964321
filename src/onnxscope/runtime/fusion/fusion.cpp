#include "onnxscope/runtime/fusion/fusion.h"

#include "onnxscope/base/interrupt.h"
#include "onnxscope/runtime/fusion/channels_last.h"
#include "onnxscope/runtime/fusion/patterns.h"
#include "onnxscope/runtime/fusion/rewriter.h"

namespace onnxscope {

void fuse(Program& program) {
  Rewriter rewriter(program);
  // Each may build on those before it, and would take parts of them if it went first.
  for (const auto pattern :
       {fuse_softmax, fuse_attention, fuse_normalization, fuse_activation, fuse_padding, fuse_quantized_product,
        fuse_quantized_pool, fuse_quantized_concat, fold_dequantized_weights, fuse_product, fuse_channel_affine}) {
    check_interrupt();
    for (Block& block : program.blocks) {
      for (Step& step : block.steps) {
        if (!rewriter.is_fusable(step)) continue;
        const Node& node = *step.node;
        try {
          pattern(rewriter, step);
        } catch (Error& error) {
          error.at_node(describe(node));
          throw;
        }
      }
    }
  }
  for (Block& block : program.blocks) std::erase_if(block.steps, [](const Step& step) { return step.node == nullptr; });
  turn_channels_last(program);
}

}  // namespace onnxscope
