#include "onnxscope/ops/constant.h"

#include "onnxscope/format/messages.h"
#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

Tensor string_tensor(std::span<const std::string> strings, Shape shape) {
  Tensor tensor(DataType::kString, std::move(shape));
  std::ranges::copy(strings, tensor.mutable_data<std::string>());
  return tensor;
}

void constant_shape(OpContext& context) {
  const Attributes& attributes = context.attributes();
  if (const AttributeProto* dense = attributes.find("value")) {
    context.set_output(0, Fact::stored(*dense->t));
  } else if (const AttributeProto* sparse = attributes.find("sparse_value")) {
    context.set_type(0, data_type_from(sparse->sparse_tensor->values->data_type));
    context.set_shape(0, to_dims(sparse->sparse_tensor->dims));
  } else {
    context.set_output(0, Fact::of(constant_value(attributes)));
  }
}

}  // namespace

Tensor constant_value(const Attributes& attributes) {
  if (const AttributeProto* dense = attributes.find("value")) return Tensor::from_proto(*dense->t);
  if (const AttributeProto* sparse = attributes.find("sparse_value")) return Tensor::from_proto(*sparse->sparse_tensor);
  if (attributes.has("value_int")) return Tensor::from_ints({{attributes.integer("value_int")}}, {});
  if (attributes.has("value_float")) return Tensor::from_doubles({{attributes.real("value_float")}}, {});
  if (attributes.has("value_string")) return string_tensor({{std::string(attributes.text("value_string"))}}, {});
  if (attributes.has("value_ints")) {
    const std::vector<int64_t>& values = attributes.integers("value_ints");
    return Tensor::from_ints(values, {std::ssize(values)});
  }
  if (attributes.has("value_floats")) {
    const std::vector<float>& values = attributes.reals("value_floats");
    return Tensor::from_doubles(std::vector<double>(values.begin(), values.end()), {std::ssize(values)});
  }
  require(attributes.has("value_strings"), "it has no value");
  const std::vector<std::string>& values = attributes.texts("value_strings");
  return string_tensor(values, {std::ssize(values)});
}

void add_constant_operators(OperatorTable& table) {
  table.add({kOnnx, "Constant", 1, 0, 1, constant_shape, costs_nothing});
}

}  // namespace onnxscope
