#include <map>
#include <utility>

#include "onnxscope/analysis/denormals.h"
#include "onnxscope/rewrite/passes/passes.h"

namespace onnxscope {

// Only where a weight is one term of a sum: elsewhere a tiny constant may be what keeps a divisor from being zero.
int64_t flush_denormals(Editor& editor) {
  std::map<ValueId, ValueId> flushed;  // so that a shared weight stays shared
  return editor.edit_each_plain_node([&](const Node& node) {
    if (!node.is("Conv") && !node.is("ConvTranspose") && !node.is("Gemm") && !node.is("MatMul")) return false;
    Node clean = Editor::node_like(node, node.op_type, node.inputs);
    for (ValueId& input : clean.inputs) {
      const Tensor* weight = flushed.contains(input) ? nullptr : editor.constant(input);
      if (weight != nullptr && count_denormals(*weight) > 0)
        flushed[input] = editor.add_constant(editor.value(input).scope, without_denormals(*weight), input, "flushed");
      if (flushed.contains(input)) input = flushed[input];
    }
    if (clean.inputs == node.inputs) return false;
    editor.replace(node, std::move(clean));
    return true;
  });
}

}  // namespace onnxscope
