#include "onnxscope/runtime/views.h"

#include <algorithm>
#include <cstdint>

#include "onnxscope/ops/layout.h"

namespace onnxscope {
namespace {

bool moves_only_single_axes(const Node& transpose, const Tensor& input) {
  Shape order = checked_permutation(Attributes(transpose).integers("perm"), input.rank());
  std::erase_if(order, [&](int64_t axis) { return input.dim(axis) == 1; });
  return std::ranges::is_sorted(order);
}

bool steps_forwards(const Plan::Call& slice) {
  const Datum* steps = slice.inputs.size() > 4 ? slice.inputs[4] : nullptr;
  if (steps == nullptr) return true;
  return steps->tensor.data() != nullptr &&
         std::ranges::all_of(steps->tensor.to_ints(), [](int64_t step) { return step > 0; });
}

}  // namespace

bool only_renames(const Plan::Call& call) {
  const Node& node = *call.step->node;
  const Tensor &input = call.inputs[0]->tensor, &output = call.outputs[0]->tensor;
  if (std::ranges::count(call.outputs, nullptr) + 1 != call.outputs.size()) return false;
  if (call.step->row->aliasing == Aliasing::kView) return true;
  if (input.type() != output.type() || input.size() != output.size()) return false;
  if (node.is("Transpose")) return moves_only_single_axes(node, input);
  if (node.is("Slice")) return steps_forwards(call);
  if (node.is("Cast")) return bit_width(input.type()) >= 16;  // an 8-bit float may saturate
  return node.is("Expand") || (node.is("Dropout") && !node.has_input(2));
}

bool is_contiguous_part(const Tensor& part, const Tensor& whole) {
  if (part.rank() != whole.rank() || bit_width(whole.type()) % 8 != 0) return false;
  const auto differing = std::ranges::mismatch(part.shape(), whole.shape()).in1;
  return differing != part.shape().end() &&
         std::all_of(part.shape().begin(), differing, [](int64_t dim) { return dim == 1; });
}

}  // namespace onnxscope
