#include "onnxscope/rewrite/declarations.h"

#include "onnxscope/rewrite/certainties.h"

namespace onnxscope {
namespace {

void refresh_size(const Editor& editor, TensorShapeProto::Dimension& dim, const Dim& size, bool keeps_unconfirmed) {
  if (surely_at_least(size, 0) && size.is_constant()) {
    dim.reset(dim.dim_param);
    return dim.set(dim.dim_value, *size.constant());
  }
  if (!dim.has(dim.dim_value) || (keeps_unconfirmed && dim.dim_value >= 0 && !follows_inputs(size))) return;
  dim.reset(dim.dim_value);
  if (const std::optional<std::string> name = declared_name_of(editor, size)) dim.dim_param = *name;
}

void declare_shape(const Editor& editor, TypeProto::Tensor& tensor, const Dims& shape) {
  Repeated<TensorShapeProto::Dimension>& dims = tensor.shape.edit().dim;
  dims.clear();
  for (const Dim& size : shape) {
    TensorShapeProto::Dimension& dim = dims.add();
    dim.dim_param = declared_name_of(editor, size).value_or("");
    refresh_size(editor, dim, size, false);
  }
}

void refresh_type(const Editor& editor, TypeProto& type, const Fact& fact, bool keeps_unconfirmed) {
  const Fact& element = fact.container ? fact.container->element : Fact{};
  if (type.sequence_type) refresh_type(editor, type.sequence_type.edit().elem_type.edit(), element, keeps_unconfirmed);
  if (type.optional_type) refresh_type(editor, type.optional_type.edit().elem_type.edit(), element, keeps_unconfirmed);
  if (!type.tensor_type->shape) return;
  TypeProto::Tensor& tensor = type.tensor_type.edit();
  if (!fact.shape) {
    if (!keeps_unconfirmed) tensor.shape.reset();
  } else if (tensor.shape->dim.size() != fact.shape->size()) {
    declare_shape(editor, tensor, *fact.shape);
  } else {
    for (size_t axis = 0; axis < fact.shape->size(); ++axis)
      refresh_size(editor, tensor.shape.edit().dim[axis], (*fact.shape)[axis], keeps_unconfirmed);
  }
}

// Without sizes.
bool declare_type(TypeProto& type, const Fact& fact) {
  switch (fact.kind) {
    case Fact::Kind::kSequence:
      return declare_type(type.sequence_type.edit().elem_type.edit(), fact.container->element);
    case Fact::Kind::kOptional:
      return declare_type(type.optional_type.edit().elem_type.edit(), fact.container->element);
    case Fact::Kind::kMap:
      type.map_type.edit().key_type = static_cast<int32_t>(fact.container->key_type);
      return declare_type(type.map_type.edit().value_type.edit(), fact.container->element);
    case Fact::Kind::kTensor: break;
  }
  type.tensor_type.edit().elem_type = static_cast<int32_t>(fact.type);
  return fact.type != DataType::kUndefined;
}

}  // namespace

void refresh_declaration(const Editor& editor, ValueId id, ValueInfoProto& info) {
  const EditedValue& value = editor.value(id);
  info.name = value.name;
  const bool keeps_unconfirmed =
      value.is_input || value.listings > 0 || (value.producer != kAbsent && editor.node(value.producer).row == nullptr);
  // Engines infer the types of nodes' outputs only.
  if (value.is_initializer() && value.listings > 0 && info.type->tensor_type->elem_type == 0 && value.fact.shape) {
    declare_type(info.type.edit(), value.fact);
    declare_shape(editor, info.type.edit().tensor_type.edit(), *value.fact.shape);
  }
  if (info.type) refresh_type(editor, info.type.edit(), value.fact, keeps_unconfirmed);
}

ValueInfoProto declaration_of(const Editor& editor, ValueId id) {
  const EditedValue& value = editor.value(id);
  ValueInfoProto info = value.info != nullptr ? *value.info : ValueInfoProto();
  if (value.declared != nullptr) info.type.edit() = *value.declared;
  const Fact declared = Fact::declared(*info.type, [](std::string_view) { return Dim::unknown(); });
  if (declared.type == DataType::kUndefined && !declared.container) {
    require(declare_type(info.type.edit(), value.fact),
            "the type of '{}' is unknown, so it cannot be an input or an output: declare it in the model's value_info",
            value.name);
  }
  if (value.fact.shape && !declared.shape && !declared.container)
    declare_shape(editor, info.type.edit().tensor_type.edit(), *value.fact.shape);
  refresh_declaration(editor, id, info);
  return info;
}

}  // namespace onnxscope
