#include <algorithm>
#include <utility>
#include <vector>

#include "onnxscope/rewrite/passes/passes.h"

// Adding 128 to a zero point and to all that is quantised with it leaves every dequantised value as it was.
namespace onnxscope {
namespace {

bool has_signed_zero_point(const Editor& editor, const Node& node) {
  const Tensor* zero_point = editor.constant(input_of(node, 2));
  return zero_point != nullptr && zero_point->type() == DataType::kInt8;
}

Node unsigned_twin(Editor& editor, const Node& node, ValueId data) {
  const Tensor& zero_point = *editor.constant(node.inputs[2]);
  std::vector<int64_t> shifted = zero_point.to_ints();
  for (int64_t& value : shifted) value += 128;
  const Tensor moved = Tensor::from_ints(shifted, zero_point.shape(), DataType::kUint8);
  return Editor::node_like(node, node.op_type,
                           {data, node.inputs[1], editor.add_constant(node.scope, moved, node.inputs[2], "unsigned")});
}

bool unsign(Editor& editor, const Node& quantizer) {
  const EditedValue& integers = editor.value(quantizer.outputs[0]);
  const std::vector<EditedValue::Read> reads = integers.reads;
  const auto only_dequantizes = [&](const EditedValue::Read& read) {
    const Node& reader = editor.node(read.node);
    return reader.is("DequantizeLinear") && read.input == 0 && has_signed_zero_point(editor, reader);
  };
  if (!has_signed_zero_point(editor, quantizer) || editor.is_stored(quantizer.inputs[0]) || integers.listings > 0 ||
      reads.empty() || !std::ranges::all_of(reads, only_dequantizes))
    return false;
  Node twin = unsigned_twin(editor, quantizer, quantizer.inputs[0]);
  std::erase_if(twin.attributes, [](const Attribute& attribute) { return attribute.name == "output_dtype"; });
  const ValueId replacement = editor.insert_before(quantizer, std::move(twin), "unsigned");
  for (const EditedValue::Read& read : reads)
    editor.replace(editor.node(read.node), unsigned_twin(editor, editor.node(read.node), replacement));
  return true;
}

}  // namespace

int64_t unsign_activations(Editor& editor) {
  return editor.edit_each_plain_node(
      [&](const Node& node) { return node.is("QuantizeLinear") && unsign(editor, node); });
}

}  // namespace onnxscope
