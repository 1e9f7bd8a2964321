#include <utility>

#include "onnxscope/rewrite/passes/passes.h"

namespace onnxscope {
namespace {

// The bits of an integer that it holds exactly, apart from the sign. 0 for the types whose casts are left alone.
int exact_bits(DataType type) {
  switch (type) {
    case DataType::kBool: return 1;
    case DataType::kBfloat16: return 8;
    case DataType::kFloat16: return 11;
    case DataType::kFloat32: return 24;
    case DataType::kFloat64: return 53;
    default: return is_integer(type) && bit_width(type) >= 8 ? bit_width(type) - (is_signed(type) ? 1 : 0) : 0;
  }
}

bool holds_all_of(DataType wide, DataType narrow) {
  if (exact_bits(narrow) == 0 || exact_bits(wide) < exact_bits(narrow)) return false;
  if (is_floating(narrow)) return is_floating(wide) && bit_width(wide) > bit_width(narrow);
  return is_signed(wide) || !is_signed(narrow);
}

bool merge_cast_pair(Editor& editor, const Node& cast) {
  const Node* inner = editor.producer_of_type(cast.inputs[0], "Cast");
  if (inner == nullptr) return false;
  const ValueId source = inner->inputs[0];
  const DataType from = editor.fact(source).type, via = Attributes(*inner).type("to"), to = Attributes(cast).type("to");
  if (!holds_all_of(via, from) || exact_bits(to) == 0) return false;
  if (from == to) return editor.bypass(cast, source);
  // An integer that does not fit wraps around, which one that has passed through a float need not do.
  const bool may_differ = !is_floating(from) && is_floating(via) && is_integer(to) && !holds_all_of(to, from);
  if (may_differ || editor.sole_reader(cast.inputs[0]) == nullptr) return false;
  editor.replace(cast, Editor::node_like(cast, "Cast", {source}));
  return true;
}

bool name_the_type(Editor& editor, const Node& cast_like) {
  const DataType to = editor.fact(cast_like.inputs[1]).type;
  if (to == DataType::kUndefined) return false;
  Node cast = Editor::node_like(cast_like, "Cast", {cast_like.inputs[0]});
  cast.attributes = cast_like.attributes;
  editor.set_attribute(cast, "to", AttributeType::kInt).i = static_cast<int64_t>(to);
  editor.replace(cast_like, std::move(cast));
  return true;
}

}  // namespace

int64_t merge_casts(Editor& editor) {
  return editor.edit_each_plain_node([&](const Node& node) {
    return node.is("Cast") ? merge_cast_pair(editor, node) : node.is("CastLike") && name_the_type(editor, node);
  });
}

}  // namespace onnxscope
