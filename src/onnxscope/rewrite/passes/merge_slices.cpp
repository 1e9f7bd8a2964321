#include <algorithm>
#include <array>
#include <utility>

#include "onnxscope/ops/reshape.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/rewrite/passes/passes.h"
#include "onnxscope/rewrite/passes/support.h"

// Slices of different axes in a row are one Slice, and a Concat of Concats along one axis is one Concat.
namespace onnxscope {
namespace {

constexpr std::array<std::string_view, 4> kSliceLists = {"starts", "ends", "axes", "steps"};
constexpr size_t kSliceAxes = 2, kSliceSteps = 3;

using SliceLists = std::array<Shape, kSliceLists.size()>;

std::optional<SliceLists> lists_of(const Editor& editor, const Node& slice) {
  SliceLists lists;
  for (size_t i = 0; i < lists.size(); ++i) {
    std::optional<Shape> list = editor.integers(slice, kSliceLists[i], i + 1);
    if (!list) return std::nullopt;
    lists[i] = std::move(*list);
  }
  const size_t count = lists[0].size();
  if (lists[kSliceAxes].empty()) lists[kSliceAxes] = first_axes(count);
  if (lists[kSliceSteps].empty()) lists[kSliceSteps].assign(count, 1);
  if (const std::optional<int64_t> rank = editor.rank(slice.inputs[0]))
    lists[kSliceAxes] = normalize_axes(lists[kSliceAxes], *rank);
  const bool are_sound = std::ranges::all_of(lists, [&](const Shape& list) { return list.size() == count; }) &&
                         std::ranges::all_of(lists[kSliceAxes], [](int64_t axis) { return axis >= 0; });
  return are_sound ? std::optional(lists) : std::nullopt;
}

bool merge_slice_pair(Editor& editor, const Node& outer) {
  const Node* inner = editor.private_producer(outer.inputs[0]);
  if (inner == nullptr || !inner->is("Slice")) return false;
  std::optional<SliceLists> lists = lists_of(editor, *inner);
  const std::optional<SliceLists> more = lists_of(editor, outer);
  if (!lists || !more ||
      std::ranges::find_first_of((*lists)[kSliceAxes], (*more)[kSliceAxes]) != (*lists)[kSliceAxes].end())
    return false;
  Node merged = Editor::node_like(outer, "Slice", {inner->inputs[0]});
  for (size_t i = 0; i < lists->size(); ++i) {
    Shape& list = (*lists)[i];
    list.insert(list.end(), (*more)[i].begin(), (*more)[i].end());
    if (outer.opset >= 10) {
      merged.inputs.push_back(add_list(editor, outer, kSliceLists[i], list));
    } else if (i != kSliceSteps) {
      editor.set_attribute(merged, kSliceLists[i], AttributeType::kInts).ints = std::move(list);
    }
  }
  editor.replace(outer, std::move(merged));
  return true;
}

// From the end, where the rank is known.
int64_t joined_axis(const Editor& editor, const Node& concat) {
  const int64_t axis = Attributes(concat).integer("axis");
  return axis < 0 ? axis : axis - editor.rank(concat.outputs[0]).value_or(0);
}

bool joins_alike(const Editor& editor, const Node* node, int64_t axis) {
  return node != nullptr && node->is("Concat") && joined_axis(editor, *node) == axis &&
         !editor.takes_dequantized(*node);
}

bool adds_nothing(const Editor& editor, ValueId part, int64_t axis) {
  const std::optional<Dims>& shape = editor.fact(part).shape;
  return shape && axis < 0 && axis >= -std::ssize(*shape) && shape->end()[axis] == 0;
}

// Only the outermost acts, so that a long chain is gathered once.
bool merge_concats(Editor& editor, const Node& outer) {
  const int64_t axis = joined_axis(editor, outer);
  if (editor.takes_dequantized(outer) || joins_alike(editor, editor.sole_reader(outer.outputs[0]), axis)) return false;
  std::vector<ValueId> parts, pending(outer.inputs.rbegin(), outer.inputs.rend());
  while (!pending.empty()) {
    const ValueId part = pending.back();
    pending.pop_back();
    if (const Node* inner = editor.private_producer(part); joins_alike(editor, inner, axis)) {
      pending.insert(pending.end(), inner->inputs.rbegin(), inner->inputs.rend());
    } else if (!adds_nothing(editor, part, axis)) {
      parts.push_back(part);
    }
  }
  if (parts.empty() || parts == outer.inputs) return false;
  editor.replace(outer, Editor::node_like(outer, "Concat", std::move(parts)));
  return true;
}

}  // namespace

int64_t merge_slices(Editor& editor) {
  return editor.edit_each_plain_node([&](const Node& node) {
    return node.is("Slice") ? merge_slice_pair(editor, node) : node.is("Concat") && merge_concats(editor, node);
  });
}

}  // namespace onnxscope
