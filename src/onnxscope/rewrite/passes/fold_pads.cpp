#include <utility>

#include "onnxscope/rewrite/passes/passes.h"
#include "onnxscope/rewrite/patterns/patterns.h"

namespace onnxscope {

int64_t fold_pads(Editor& editor) {
  return editor.edit_each_plain_node([&](const Node& node) {
    std::optional<Shape> pads = node.is("Conv") ? find_padded_convolution(editor, node) : std::nullopt;
    if (!pads) return false;
    Node padded = Editor::node_like(node, "Conv", node.inputs);
    padded.inputs[0] = editor.producer(node.inputs[0])->inputs[0];
    editor.set_attribute(padded, "pads", AttributeType::kInts).ints = std::move(*pads);
    editor.replace(node, std::move(padded));
    return true;
  });
}

}  // namespace onnxscope
