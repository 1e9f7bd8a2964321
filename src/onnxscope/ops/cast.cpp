#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/values.h"

namespace onnxscope {
namespace {

void cast_shape(OpContext& context) {
  context.set_type(0, context.attributes().type("to"));
  same_shape(context);
}

void cast_like_shape(OpContext& context) {
  context.set_type(0, context.type(1));
  same_shape(context);
}

void bit_cast_shape(OpContext& context) {
  const DataType from = context.type(0);
  const DataType to = context.attributes().type("to");
  require(bit_width(to) != 0 && (from == DataType::kUndefined || bit_width(from) == bit_width(to)),
          "{} and {} differ in width", name_of(from), name_of(to));
  cast_shape(context);
}

Cost cast_cost(const OpContext& context) {
  if (context.type(0) == context.output(0).type) return costs_nothing(context);
  return {.bytes = input_bytes(context, 0) + output_bytes(context)};
}

Ratio cast_element(const Ratio& x, DataType to) {
  if (to == DataType::kBool) return negation(is_equal(x, {0}));
  if (bit_width(to) < 32) return {};  // a size may not fit
  if (is_floating(to)) return unless_rounded(x, to, {});
  const Dim whole = truncated_div(x.top, x.bottom);
  if (to == DataType::kInt32 && whole.is_constant()) return {static_cast<int32_t>(*whole.constant())};
  return is_signed(to) || surely_at_least(whole, 0) ? Ratio{whole} : Ratio{};
}

void cast_values(OpContext& context) {
  if (!has_contents(context.input(0))) return;
  const DataType to = context.output(0).type;
  if (to == context.type(0)) return same_values(context);
  set_elements(context, 0,
               [&](const Shape& position) { return cast_element(element_at(context.input(0), position), to); });
}

}  // namespace

void add_cast_operators(OperatorTable& table) {
  table.add({kOnnx, "Cast", 1, 1, 1, cast_shape, cast_cost, 0, cast_values});
  table.add({kOnnx, "CastLike", 15, 2, 1, cast_like_shape, cast_cost, inputs_at(1), cast_values});
  table.add({kOnnx, "BitCast", 26, 1, 1, bit_cast_shape, costs_nothing});
}

}  // namespace onnxscope
