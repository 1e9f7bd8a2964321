#include "onnxscope/rewrite/passes/support.h"

#include "onnxscope/ops/layout.h"

namespace onnxscope {

bool have_same_shape(const Editor& editor, ValueId a, ValueId b) {
  return editor.fact(a).shape && editor.fact(a).shape == editor.fact(b).shape;
}

ValueId add_list(Editor& editor, const Node& beside, std::string_view role, std::span<const int64_t> values) {
  return editor.add_constant(beside.scope, Tensor::from_ints(values, {std::ssize(values)}), beside.outputs[0], role);
}

std::optional<Shape> permutation_of(const Editor& editor, const Node& transpose) {
  const Shape& perm = Attributes(transpose).integers("perm");
  const std::optional<int64_t> rank = editor.rank(transpose.inputs[0]);
  if (perm.empty() && !rank) return std::nullopt;
  return checked_permutation(perm, rank.value_or(std::ssize(perm)));
}

std::optional<Shape> constant_target(const std::optional<Dims>& source, const Dims& wanted) {
  Shape target;
  int open = 0;
  bool opened_here = false, may_be_empty = false;
  for (const Dim& size : wanted) {
    const size_t axis = target.size();
    if (size.is_constant() && *size.constant() > 0) {
      target.push_back(*size.constant());
    } else if (source && axis < source->size() && (*source)[axis] == size) {
      target.push_back(0);
      may_be_empty = may_be_empty || !surely_at_least(size, 1);
    } else if (size.is_constant() && size != -1) {
      return std::nullopt;
    } else {
      target.push_back(-1);
      ++open;
      opened_here = opened_here || size != -1;
    }
  }
  // Beside a size of zero, a -1 could stand for anything, and is an error.
  return open > 1 || (opened_here && may_be_empty) ? std::nullopt : std::optional(target);
}

void replace_with_reshape(Editor& editor, const Node& last, ValueId source, const Shape& target) {
  Node reshape = Editor::node_like(last, "Reshape", {source, add_list(editor, last, "shape", target)});
  reshape.attributes.clear();
  editor.replace(last, std::move(reshape));
}

}  // namespace onnxscope
