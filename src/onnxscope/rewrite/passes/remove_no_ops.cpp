#include <algorithm>
#include <unordered_map>

#include "onnxscope/rewrite/passes/passes.h"
#include "onnxscope/rewrite/passes/support.h"

// Each rule gives the value that a node's output equals, or kAbsent.
namespace onnxscope {
namespace {

using NoOpRule = ValueId (*)(const Editor&, const Node&);

ValueId first_input_if(bool condition, const Node& node) { return condition ? node.inputs[0] : kAbsent; }

// Large constants are not looked at.
bool is_all(const Editor& editor, ValueId value, double number) {
  const Tensor* tensor = editor.fact(value).constant.get();
  if (tensor == nullptr || bit_width(tensor->type()) == 0 || is_complex(tensor->type())) return false;
  for (int64_t i = 0; i < tensor->size(); ++i) {
    if (tensor->double_at(i) != number) return false;
  }
  return true;
}

bool lists_only(const std::optional<Shape>& list, int64_t number) {
  return list && std::ranges::count(*list, number) == std::ssize(*list);
}

ValueId same_shape_rule(const Editor& editor, const Node& node) {
  return first_input_if(have_same_shape(editor, node.inputs[0], node.outputs[0]), node);
}

ValueId single_operand_rule(const Editor& /*editor*/, const Node& node) {
  return first_input_if(node.inputs.size() == 1, node);
}

// Broadcasting with the neutral element may still change the shape.
template <int kNeutral, bool kCommutes>
ValueId neutral_operand_rule(const Editor& editor, const Node& node) {
  for (size_t side = 0; side < (kCommutes ? 2 : 1); ++side) {
    const ValueId kept = node.inputs[side], other = node.inputs[1 - side];
    const bool keeps_shape = editor.rank(other) == 0 || have_same_shape(editor, kept, node.outputs[0]);
    if (editor.fact(other).constant && keeps_shape && is_all(editor, other, kNeutral)) return kept;
  }
  return kAbsent;
}

ValueId where_rule(const Editor& editor, const Node& node) {
  const ValueId chosen = is_all(editor, node.inputs[0], 1)   ? node.inputs[1]
                         : is_all(editor, node.inputs[0], 0) ? node.inputs[2]
                                                             : kAbsent;
  return chosen != kAbsent && have_same_shape(editor, chosen, node.outputs[0]) ? chosen : kAbsent;
}

// A cast to an 8-bit float saturates, even from that type.
ValueId cast_rule(const Editor& editor, const Node& node) {
  const DataType type = editor.fact(node.inputs[0]).type;
  const bool is_exact = type != DataType::kUndefined && (!is_floating(type) || bit_width(type) >= 16);
  return first_input_if(is_exact && editor.fact(node.outputs[0]).type == type, node);
}

ValueId dropout_rule(const Editor& editor, const Node& node) {
  const bool infers = !node.has_input(2) || is_all(editor, node.inputs[2], 0);
  return first_input_if(infers && !(node.has_output(1) && editor.is_read(node.outputs[1])), node);
}

ValueId transpose_rule(const Editor& editor, const Node& node) {
  const std::optional<Shape> order = permutation_of(editor, node);
  return first_input_if(order && std::ranges::is_sorted(*order), node);
}

ValueId slice_rule(const Editor& editor, const Node& node) {
  const std::optional<Shape> steps = editor.integers(node, "steps", 4);
  const bool goes_forward = steps && std::ranges::all_of(*steps, [](int64_t step) { return step > 0; });
  return goes_forward ? same_shape_rule(editor, node) : kAbsent;
}

ValueId split_rule(const Editor& /*editor*/, const Node& node) {
  return first_input_if(node.outputs.size() == 1, node);
}

ValueId pad_rule(const Editor& editor, const Node& node) {
  const std::optional<Shape> pads = editor.integers(node, "pads", 1);
  return first_input_if(lists_only(pads, 0) && !pads->empty(), node);
}

ValueId gather_rule(const Editor& editor, const Node& node) {
  const Tensor* indices = editor.fact(node.inputs[1]).constant.get();
  if (indices == nullptr || indices->rank() != 1 || same_shape_rule(editor, node) == kAbsent) return kAbsent;
  for (int64_t i = 0; i < indices->size(); ++i) {
    if (indices->int_at(i) != i) return kAbsent;
  }
  return node.inputs[0];
}

ValueId pool_rule(const Editor& editor, const Node& node) {
  const Attributes attributes(node);
  const bool takes_each = lists_only(attributes.integers("kernel_shape"), 1) &&
                          lists_only(attributes.integers("strides"), 1) && lists_only(attributes.integers("pads"), 0);
  return takes_each && node.outputs.size() == 1 ? same_shape_rule(editor, node) : kAbsent;
}

ValueId self_inverse_rule(const Editor& editor, const Node& node) {
  const Node* inner = editor.producer_of_type(node.inputs[0], node.op_type);
  return inner != nullptr ? inner->inputs[0] : kAbsent;
}

ValueId repeated_rule(const Editor& editor, const Node& node) {
  return first_input_if(editor.producer_of_type(node.inputs[0], node.op_type) != nullptr, node);
}

ValueId equal_of(const Editor& editor, const Node& node) {
  // clang-format off
  static const std::unordered_map<std::string_view, NoOpRule> kRules = {
      {"Reshape", same_shape_rule}, {"Flatten", same_shape_rule}, {"Squeeze", same_shape_rule},
      {"Expand", same_shape_rule}, {"Tile", same_shape_rule},
      {"ReduceSum", same_shape_rule}, {"ReduceMean", same_shape_rule}, {"ReduceProd", same_shape_rule},
      {"ReduceMax", same_shape_rule}, {"ReduceMin", same_shape_rule},
      {"Concat", single_operand_rule}, {"Sum", single_operand_rule}, {"Mean", single_operand_rule},
      {"Max", single_operand_rule}, {"Min", single_operand_rule},
      {"Add", neutral_operand_rule<0, true>}, {"Sub", neutral_operand_rule<0, false>},
      {"Mul", neutral_operand_rule<1, true>}, {"Div", neutral_operand_rule<1, false>},
      {"Pow", neutral_operand_rule<1, false>},
      {"And", neutral_operand_rule<1, true>}, {"Or", neutral_operand_rule<0, true>},
      {"Where", where_rule}, {"Cast", cast_rule}, {"CastLike", cast_rule}, {"Dropout", dropout_rule},
      {"Transpose", transpose_rule}, {"Slice", slice_rule}, {"Split", split_rule}, {"Pad", pad_rule},
      {"Gather", gather_rule}, {"MaxPool", pool_rule}, {"AveragePool", pool_rule},
      {"Not", self_inverse_rule}, {"Neg", self_inverse_rule},
      {"Relu", repeated_rule}, {"Abs", repeated_rule}, {"Floor", repeated_rule}, {"Ceil", repeated_rule},
  };
  // clang-format on
  const auto rule = kRules.find(node.op_type);
  return rule != kRules.end() ? rule->second(editor, node) : kAbsent;
}

}  // namespace

int64_t remove_no_ops(Editor& editor) {
  int64_t identities = 0;
  editor.for_each_node([&](const EditedNode& node) {
    const bool is_copy = node.is("Identity") && !node.is_call && node.inputs.size() == 1 && node.outputs.size() == 1;
    if (is_copy && node.has_input(0) && node.has_output(0) && editor.bypass(node, node.inputs[0])) ++identities;
  });
  return identities + editor.edit_each_plain_node([&](const Node& node) {
    const ValueId equal = equal_of(editor, node);
    return equal != kAbsent && editor.bypass(node, equal);
  });
}

}  // namespace onnxscope
