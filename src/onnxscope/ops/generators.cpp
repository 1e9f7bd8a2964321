#include "onnxscope/ops/generators.h"

#include <algorithm>
#include <cmath>

#include "onnxscope/format/messages.h"
#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/values.h"

namespace onnxscope {
namespace {

void constant_of_shape_shape(OpContext& context) {
  const AttributeProto* value = context.attributes().find("value");
  context.set_type(0, value != nullptr ? data_type_from(value->t->data_type) : DataType::kFloat32);
  context.set_shape(0, context.values(0));
}

// The distance between two integers may need all 64 bits without a sign.
int64_t integer_range_length(int64_t start, int64_t limit, int64_t delta) {
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  const auto distance = [](int64_t a, int64_t b) { return uint64_t(std::max(a, b)) - uint64_t(std::min(a, b)); };
  const uint64_t length = (distance(start, limit) - 1) / distance(0, delta) + 1;
  require(length <= INT64_MAX, "a range of {} elements cannot be made", length);
  return static_cast<int64_t>(length);
}

Dim range_length(const OpContext& context) {
  for (int i = 0; i < 3; ++i) context.scalar(i);  // refuses longer inputs
  const Fact& start = context.input(0);
  const Fact& limit = context.input(1);
  const Fact& delta = context.input(2);
  require(element_at(delta, 0).top != 0, "delta is 0");
  if (is_floating(context.type(0)) && start.constant && limit.constant && delta.constant) {
    // In double whatever the type, as onnxruntime and ONNX's reference compute it.
    const double span = limit.constant->double_at(0) - start.constant->double_at(0);
    const double length = std::ceil(span / delta.constant->double_at(0));
    require(length < 0x1p62, "a range of {} elements cannot be made", length);
    return static_cast<int64_t>(std::max(length, 0.0));
  }
  const auto first = [&](int input) { return context.find_constant(input)->to_ints()[0]; };
  if (is_integer(delta.type) && start.constant && limit.constant && delta.constant)
    return integer_range_length(first(0), first(1), first(2));
  const Ratio span = element_at(limit, 0) + -element_at(start, 0);
  const Ratio step = element_at(delta, 0);
  return max(ceil_div(span.top * step.bottom, step.top * span.bottom), 0);
}

void range_shape(OpContext& context) {
  const Dim length = range_length(context);
  context.set_shape(0, {length.is_unknown() ? context.data_dependent("length") : length});
}

void range_values(OpContext& context) {
  set_elements(context, 0, [&](const Shape& position) {
    return element_at(context.input(0), 0) + element_at(context.input(2), 0) * Ratio{position[0]};
  });
}

void like_input_shape(OpContext& context) {
  context.set_type(0, context.attributes().type("dtype", context.type(0)));
  same_shape(context);
}

void eye_like_shape(OpContext& context) {
  like_input_shape(context);
  context.shape(0, 2);
}

void random_shape(OpContext& context) {
  context.set_type(0, context.attributes().type("dtype", DataType::kFloat32));
  context.set_shape(0, to_dims(context.attributes().integers("shape")));
}

void multinomial_shape(OpContext& context) {
  context.set_type(0, context.attributes().type("dtype", DataType::kInt32));
  context.set_shape(0, {context.shape(0, 2)[0], context.attributes().integer("sample_size", 1)});
}

// Of ConstantFill and GivenTensorFill.
void retired_fill_shape(OpContext& context) {
  const Attributes& attributes = context.attributes();
  context.set_type(0, attributes.type("dtype", DataType::kFloat32));
  if (!context.has_input(0)) return context.set_shape(0, to_dims(attributes.integers("shape")));
  Dims shape = attributes.flag("input_as_shape") ? context.values(0) : context.shape(0);
  for (const int64_t size : attributes.integers("extra_shape")) shape.emplace_back(size);
  context.set_shape(0, std::move(shape));
}

// The inputs give no more than a shape.
CostRule generation_cost(int steps) {
  return [steps](const OpContext& context) {
    return Cost{.other_flops = steps == 0 ? 0 : context.output_elements(0) * steps, .bytes = output_bytes(context)};
  };
}

Cost given_tensor_cost(const OpContext& context) {
  return {.bytes = 0, .params = std::ssize(context.attributes().reals("values"))};
}

}  // namespace

bool draws_at_random(const Operator& op, const Node& node, std::span<const Fact* const> inputs) {
  if (!node.is("Dropout") || !node.has_input(2)) return op.random;
  const Tensor* training = inputs[2]->constant.get();
  return training == nullptr || training->size() != 1 || training->int_at(0) != 0;
}

void add_generator_operators(OperatorTable& table) {
  const uint32_t all = inputs_at(0, 1, 2);
  table.add({kOnnx, "ConstantOfShape", 9, 1, 1, constant_of_shape_shape, generation_cost(0), all});
  table.add({kOnnx, "Range", 11, 3, 1, range_shape, generation_cost(1), all, range_values});
  table.add({kOnnx, "EyeLike", 9, 1, 1, eye_like_shape, generation_cost(0), all});
  table.add({kOnnx, "RandomNormal", 1, 0, 1, random_shape, generation_cost(1), 0, nullptr, true});
  table.add({kOnnx, "RandomUniform", 1, 0, 1, random_shape, generation_cost(1), 0, nullptr, true});
  table.add({kOnnx, "RandomNormalLike", 1, 1, 1, like_input_shape, generation_cost(1), all, nullptr, true});
  table.add({kOnnx, "RandomUniformLike", 1, 1, 1, like_input_shape, generation_cost(1), all, nullptr, true});
  table.add({kOnnx, "Bernoulli", 15, 1, 1, like_input_shape, flops_per_output(2), 0, nullptr, true});
  table.add({kOnnx, "Multinomial", 7, 1, 1, multinomial_shape, flops_per_input(2), 0, nullptr, true});
  // Retired
  table.add({kOnnx, "ConstantFill", 1, {0, 1}, 1, retired_fill_shape, generation_cost(0), all});
  table.add({kOnnx, "GivenTensorFill", 1, {0, 1}, 1, retired_fill_shape, given_tensor_cost, all});
}

}  // namespace onnxscope
