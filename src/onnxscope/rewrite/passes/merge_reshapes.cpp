#include <algorithm>
#include <utility>

#include "onnxscope/ops/rules.h"
#include "onnxscope/rewrite/passes/passes.h"
#include "onnxscope/rewrite/passes/support.h"

// A view gives its input's elements in their order, under another shape. Two in a row are one, or none.
namespace onnxscope {
namespace {

bool moves_only_ones(const Editor& editor, const Node& transpose) {
  const std::optional<Dims>& shape = editor.fact(transpose.inputs[0]).shape;
  if (!shape) return false;
  Shape order = *permutation_of(editor, transpose);
  std::erase_if(order, [&](int64_t axis) { return (*shape)[axis] == 1; });
  return std::ranges::is_sorted(order);
}

bool picks_the_only_one(const Editor& editor, const Node& gather) {
  const std::optional<Dims>& shape = editor.fact(gather.inputs[0]).shape;
  const Tensor* index = editor.fact(gather.inputs[1]).constant.get();
  if (!shape || index == nullptr || index->size() != 1 || (index->int_at(0) != 0 && index->int_at(0) != -1))
    return false;
  return (*shape)[normalize_axis(Attributes(gather).integer("axis", 0), std::ssize(*shape))] == 1;
}

bool is_view(const Editor& editor, const Node& node) {
  return node.is("Reshape") || node.is("Flatten") || node.is("Squeeze") || node.is("Unsqueeze") ||
         (node.is("Transpose") && moves_only_ones(editor, node)) ||
         (node.is("Gather") && picks_the_only_one(editor, node));
}

// This needs no shapes.
bool undoes(const Editor& editor, const Node& outer, const Node& inner) {
  if (!(outer.is("Squeeze") && inner.is("Unsqueeze")) && !(outer.is("Unsqueeze") && inner.is("Squeeze"))) return false;
  const std::optional<Shape> axes = editor.integers(outer, "axes", 1);
  return axes && !axes->empty() && axes == editor.integers(inner, "axes", 1);
}

// The axes of size one that `longer` has beyond `shorter`, if that is all the difference.
std::optional<Shape> extra_ones(const Dims& longer, const Dims& shorter) {
  Shape axes;
  auto next = shorter.begin();
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (next != shorter.end() && *next == longer[axis]) {
      ++next;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return next == shorter.end() ? std::optional(axes) : std::nullopt;
}

void replace_with_axes(Editor& editor, const Node& last, std::string_view op_type, ValueId source, const Shape& axes) {
  Node node = Editor::node_like(last, op_type, {source});
  if (last.opset >= 13) {
    node.inputs.push_back(add_list(editor, last, "axes", axes));
  } else {
    editor.set_attribute(node, "axes", AttributeType::kInts).ints = axes;
  }
  editor.replace(last, std::move(node));
}

// A 0 would copy a size from the input, which is about to be another.
bool ignores_input_shape(const Editor& editor, const Node& reshape) {
  if (!reshape.is("Reshape") || !reshape.has_input(1)) return false;
  const std::optional<Dims> sizes = editor.fact(reshape.inputs[1]).values();
  return Attributes(reshape).flag("allowzero") ||
         (sizes && std::ranges::all_of(*sizes, [](const Dim& size) { return surely_differ(size, 0); }));
}

bool merge_view_pair(Editor& editor, const Node& outer) {
  const Node* inner = editor.producer(outer.inputs[0]);
  if (inner == nullptr || !is_view(editor, outer) || !is_view(editor, *inner)) return false;
  const ValueId source = inner->inputs[0];
  if (have_same_shape(editor, source, outer.outputs[0]) || undoes(editor, outer, *inner))
    return editor.bypass(outer, source);
  if (editor.sole_reader(outer.inputs[0]) == nullptr) return false;
  const std::optional<Dims>&from = editor.fact(source).shape, &to = editor.fact(outer.outputs[0]).shape;
  if (ignores_input_shape(editor, outer)) {
    editor.replace(outer, Editor::node_like(outer, "Reshape", {source, outer.inputs[1]}));
  } else if (const std::optional<Shape> added = from && to ? extra_ones(*to, *from) : std::nullopt) {
    replace_with_axes(editor, outer, "Unsqueeze", source, *added);
  } else if (const std::optional<Shape> dropped = from && to ? extra_ones(*from, *to) : std::nullopt) {
    replace_with_axes(editor, outer, "Squeeze", source, *dropped);
  } else if (const std::optional<Shape> target = to ? constant_target(from, *to) : std::nullopt) {
    replace_with_reshape(editor, outer, source, *target);
  } else {
    return false;
  }
  return true;
}

}  // namespace

int64_t merge_reshapes(Editor& editor) {
  return editor.edit_each_plain_node([&](const Node& node) { return merge_view_pair(editor, node); });
}

}  // namespace onnxscope
