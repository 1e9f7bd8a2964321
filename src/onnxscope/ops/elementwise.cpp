#include "onnxscope/ops/elementwise.h"

#include <algorithm>

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/values.h"

namespace onnxscope {
namespace {

// Shapes

Dims second_operand_shape(const OpContext& context) {
  Dims shape = context.shape(1);
  const LegacyBroadcast legacy(context.node(), context.attributes());
  shape.resize(shape.size() + legacy.trailing_axes(std::ssize(context.shape(0)), std::ssize(shape)), 1);
  return shape;
}

// An operand of unknown type, such as an unknown operator's output, has that of its neighbour.
void take_first_known_type(OpContext& context, int first) {
  for (int i = context.input_count() - 1; i >= first; --i) {
    if (context.type(i) != DataType::kUndefined) context.set_type(0, context.type(i));
  }
}

void two_operand_shape(OpContext& context) {
  const bool plain = context.opset() >= 7 && context.node().attributes.empty();
  context.set_shape(0, plain ? broadcast(context.shape(0), context.shape(1))
                             : broadcast(context.shape(0), second_operand_shape(context)));
}

void arithmetic_shape(OpContext& context) {
  take_first_known_type(context, 0);
  two_operand_shape(context);
}

void comparison_shape(OpContext& context) {
  context.set_type(0, DataType::kBool);
  two_operand_shape(context);
}

void predicate_shape(OpContext& context) {
  context.set_type(0, DataType::kBool);
  same_shape(context);
}

void all_operands_shape(OpContext& context) {
  take_first_known_type(context, context.node().is("Where") ? 1 : 0);
  Dims shape = context.shape(0);
  for (int i = 1; i < context.input_count(); ++i) shape = broadcast(shape, context.shape(i));
  context.set_shape(0, std::move(shape));
}

void prelu_shape(OpContext& context) {
  same_shape(context);
  if (context.has_shape(1)) require_broadcastable(second_operand_shape(context), context.shape(0));
}

// The other inputs hold one element each.
void shape_with_scalar_settings(OpContext& context) {
  same_shape(context);
  for (int i = 1; i < context.input_count(); ++i) {
    if (context.has_input(i) && context.has_shape(i) && surely_differ(context.elements(i), 1)) {
      fail("input {} must hold one element, but its shape is {}", i, text_of(context.shape(i)));
    }
  }
}

void dropout_shape(OpContext& context) {
  if (context.opset() >= 10) context.set_type(1, DataType::kBool);
  shape_with_scalar_settings(context);
}

void image_scaler_shape(OpContext& context) {
  same_shape(context);
  const int64_t biases = std::ssize(context.attributes().reals("bias"));
  if (biases > 0) agree(context.shape_of_rank_at_least(0, 2)[1], biases, "the numbers of channels and of biases");
}

// Costs

Cost variadic_cost(const OpContext& context) {
  const int steps = context.input_count() - (context.node().is("Mean") ? 0 : 1);
  return {.other_flops = context.output_elements(0) * steps};
}

Cost dropout_cost(const OpContext& context) {
  const bool training = context.has_input(2) && context.scalar(2) != 0;
  if (training) return {.other_flops = context.elements(0) * 3};
  return {.bytes = context.has_output(1) ? context.output(1).bytes() : 0};
}

// Values

using UnaryRatio = Ratio (*)(const Ratio&);
using BinaryRatio = Ratio (*)(const Ratio&, const Ratio&);

bool all_inputs_have_contents(const OpContext& context) {
  for (int i = 0; i < context.input_count(); ++i) {
    if (context.has_input(i) && !has_contents(context.input(i))) return false;
  }
  return true;
}

void map_values(OpContext& context, UnaryRatio function) {
  if (!has_contents(context.input(0))) return;
  set_elements(context, 0, [&](const Shape& position) {
    const Ratio x = element_at(context.input(0), position);
    return unless_rounded(function(x), context.output(0).type, {x});
  });
}

void combine_values(OpContext& context, BinaryRatio function) {
  const bool is_logic = context.type(0) == DataType::kBool;  // one side may settle it
  if (!(is_logic ? any_input_has_contents(context) : all_inputs_have_contents(context))) return;
  if (context.attributes().has("axis")) return;
  set_elements(context, 0, [&](const Shape& position) {
    Ratio result = broadcast_element_at(context.input(0), position);
    for (int i = 1; i < context.input_count(); ++i) {
      const Ratio next = broadcast_element_at(context.input(i), position);
      result = unless_rounded(function(result, next), context.output(0).type, {result, next});
    }
    return result;
  });
}

template <UnaryRatio kFunction>
void mapped_values(OpContext& context) {
  map_values(context, kFunction);
}

template <BinaryRatio kFunction>
void combined_values(OpContext& context) {
  combine_values(context, kFunction);
}

Ratio ratio_floor(const Ratio& x) { return {floor_div(x.top, x.bottom)}; }
Ratio ratio_ceil(const Ratio& x) { return {ceil_div(x.top, x.bottom)}; }
Ratio ratio_abs(const Ratio& x) { return larger(x, -x); }
Ratio ratio_relu(const Ratio& x) { return larger(x, {0}); }
Ratio ratio_sign(const Ratio& x) { return {min(max(x.top, -1), 1)}; }
Ratio ratio_reciprocal(const Ratio& x) { return Ratio{1} / x; }
Ratio ratio_negative(const Ratio& x) { return -x; }
Ratio ratio_sum(const Ratio& a, const Ratio& b) { return a + b; }
Ratio ratio_product(const Ratio& a, const Ratio& b) { return a * b; }
Ratio ratio_difference(const Ratio& a, const Ratio& b) { return a + -b; }
Ratio ratio_greater(const Ratio& a, const Ratio& b) { return is_less(b, a); }
Ratio ratio_at_most(const Ratio& a, const Ratio& b) { return negation(is_less(b, a)); }
Ratio ratio_at_least(const Ratio& a, const Ratio& b) { return negation(is_less(a, b)); }
Ratio ratio_and(const Ratio& a, const Ratio& b) { return a.top == 0 || b.top == 0 ? Ratio{0} : a * b; }
Ratio ratio_or(const Ratio& a, const Ratio& b) { return negation(ratio_and(negation(a), negation(b))); }
Ratio ratio_xor(const Ratio& a, const Ratio& b) { return negation(is_equal(a, b)); }
Ratio ratio_truncated_div(const Ratio& a, const Ratio& b) {
  return {truncated_div(a.top * b.bottom, b.top * a.bottom)};
}
Ratio ratio_truncated_mod(const Ratio& a, const Ratio& b) { return a + -(ratio_truncated_div(a, b) * b); }

Ratio ratio_floor_mod(const Ratio& a, const Ratio& b) {
  return a + -(Ratio{floor_div(a.top * b.bottom, b.top * a.bottom)} * b);
}

Ratio ratio_power(const Ratio& base, const Ratio& exponent) {
  constexpr int kLargestExponent = 4;
  const int64_t count = exponent.top.constant().value_or(-1);
  if (exponent.bottom != 1 || count < 0 || count > kLargestExponent) return {};
  return count == 0 ? Ratio{1} : base * ratio_power(base, {count - 1});
}

void div_values(OpContext& context) {
  const BinaryRatio exact = operator/;
  combine_values(context, is_floating(context.type(0)) ? exact : ratio_truncated_div);
}

void mod_values(OpContext& context) {
  combine_values(context, context.attributes().flag("fmod") ? ratio_truncated_mod : ratio_floor_mod);
}

void where_values(OpContext& context) {
  if (!has_contents(context.input(1)) && !has_contents(context.input(2))) return;
  set_elements(context, 0, [&](const Shape& position) {
    const Dim condition = broadcast_element_at(context.input(0), position).top;
    const Ratio yes = broadcast_element_at(context.input(1), position);
    const Ratio no = broadcast_element_at(context.input(2), position);
    if (condition.is_constant()) return condition != 0 ? yes : no;
    return is_equal(yes, no).top == 1 ? yes : Ratio{};
  });
}

void clip_values(OpContext& context) {
  if (!all_inputs_have_contents(context)) return;
  const auto limited = [&](const Ratio& x, std::string_view attribute, int index, BinaryRatio pick) {
    if (context.has_input(index)) return pick(x, element_at(context.input(index), 0));
    if (!context.attributes().has(attribute)) return x;
    const double bound = context.attributes().real(attribute);
    return std::abs(bound) > 0x1p62 ? x : pick(x, element_at(Fact::of(Tensor::from_doubles({{bound}}, {})), 0));
  };
  set_elements(context, 0, [&](const Shape& position) {
    return limited(limited(element_at(context.input(0), position), "min", 1, larger), "max", 2, smaller);
  });
}

// Rows

struct ElementwiseRow {
  std::string_view name;
  int first_opset;
  int steps = 1;
  ValueRule values = nullptr;
};

void add_rows(OperatorTable& table, Arity inputs, const ShapeRule& shape, std::initializer_list<ElementwiseRow> rows) {
  for (const auto& [name, first_opset, steps, values] : rows) {
    table.add({kOnnx, name, first_opset, inputs, 1, shape, flops_per_output(steps), 0, values});
  }
}

void add_unary_rows(OperatorTable& table) {
  // clang-format off
  add_rows(table, 1, same_shape, {
      {"Abs", 1, 1, mapped_values<ratio_abs>},
      {"Ceil", 1, 1, mapped_values<ratio_ceil>},
      {"Floor", 1, 1, mapped_values<ratio_floor>},
      {"Neg", 1, 1, mapped_values<ratio_negative>},
      {"Not", 1, 1, mapped_values<negation>},
      {"Reciprocal", 1, 1, mapped_values<ratio_reciprocal>},
      {"Relu", 1, 1, mapped_values<ratio_relu>},
      {"Sign", 9, 1, mapped_values<ratio_sign>},
      {"Acos", 7}, {"Acosh", 9}, {"Asin", 7}, {"Asinh", 9}, {"Atan", 7}, {"Atanh", 9}, {"BitwiseNot", 18}, {"Cos", 7},
      {"Cosh", 9}, {"Erf", 9}, {"Exp", 1}, {"Expm1", 29}, {"Log", 1}, {"Log1p", 29}, {"Round", 11}, {"Sin", 7},
      {"Sinh", 9}, {"Sqrt", 1}, {"Tan", 7}, {"Tanh", 1}, {"ThresholdedRelu", 1},
      {"Celu", 12, 5}, {"Elu", 1, 4}, {"HardSigmoid", 1, 4}, {"HardSwish", 14, 5}, {"LeakyRelu", 1, 2},
      {"Mish", 18, 5}, {"Selu", 1, 5}, {"Shrink", 9, 3}, {"Sigmoid", 1, 4}, {"Softplus", 1, 3}, {"Softsign", 1, 3},
      {"Swish", 24, 5},
      // Retired
      {"Affine", 1, 2}, {"ParametricSoftplus", 1, 5}, {"Scale", 1}, {"ScaledTanh", 1, 3},
  });
  // clang-format on
  add_rows(table, 1, predicate_shape, {{"IsInf", 10}, {"IsNaN", 9}});
  add_rows(table, 1, image_scaler_shape, {{"ImageScaler", 1, 2}});
}

void add_binary_rows(OperatorTable& table) {
  add_rows(table, 2, arithmetic_shape,
           {{"Add", 1, 1, combined_values<ratio_sum>},
            {"Sub", 1, 1, combined_values<ratio_difference>},
            {"Mul", 1, 1, combined_values<ratio_product>},
            {"Div", 1, 1, div_values},
            {"Mod", 10, 1, mod_values},
            {"BitShift", 11},
            {"BitwiseAnd", 18},
            {"BitwiseOr", 18},
            {"BitwiseXor", 18}});
  add_rows(table, 2, two_operand_shape, {{"Pow", 1, 1, combined_values<ratio_power>}});
  add_rows(table, 2, prelu_shape, {{"PRelu", 1, 2}});
  add_rows(table, 2, comparison_shape,
           {{"Equal", 1, 1, combined_values<is_equal>},
            {"Less", 1, 1, combined_values<is_less>},
            {"LessOrEqual", 12, 1, combined_values<ratio_at_most>},
            {"Greater", 1, 1, combined_values<ratio_greater>},
            {"GreaterOrEqual", 12, 1, combined_values<ratio_at_least>},
            {"And", 1, 1, combined_values<ratio_and>},
            {"Or", 1, 1, combined_values<ratio_or>},
            {"Xor", 1, 1, combined_values<ratio_xor>}});
}

}  // namespace

LegacyBroadcast::LegacyBroadcast(const Node& node, const Attributes& attributes) {
  attributes.ignore({"broadcast"});
  if (attributes.has("axis")) axis_ = attributes.integer("axis");
  if (node.opset < 7 && node.is("PRelu")) axis_ = 1;  // one slope for each channel
}

int64_t LegacyBroadcast::trailing_axes(int64_t first_rank, int64_t second_rank) const {
  if (!axis_ || second_rank == 0 || second_rank >= first_rank) return 0;
  return std::max<int64_t>(first_rank - normalize_axis(*axis_, first_rank) - second_rank, 0);
}

void add_elementwise_operators(OperatorTable& table) {
  add_unary_rows(table);
  add_binary_rows(table);
  const Arity many(1, Arity::kAny);
  table.add({kOnnx, "Max", 1, many, 1, all_operands_shape, variadic_cost, 0, combined_values<larger>});
  table.add({kOnnx, "Min", 1, many, 1, all_operands_shape, variadic_cost, 0, combined_values<smaller>});
  table.add({kOnnx, "Sum", 1, many, 1, all_operands_shape, variadic_cost, 0, combined_values<ratio_sum>});
  table.add({kOnnx, "Mean", 1, many, 1, all_operands_shape, variadic_cost});
  table.add({kOnnx, "Where", 9, 3, 1, all_operands_shape, flops_per_output(1), inputs_at(0), where_values});
  table.add(
      {kOnnx, "Clip", 1, {1, 3}, 1, shape_with_scalar_settings, flops_per_output(2), inputs_at(1, 2), clip_values});
  table.add({kOnnx, "Dropout", 1, {1, 3}, {1, 2}, dropout_shape, dropout_cost, inputs_at(1, 2)});
}

}  // namespace onnxscope
