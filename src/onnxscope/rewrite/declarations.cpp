#include "onnxscope/rewrite/declarations.h"

#include <algorithm>

#include "onnxscope/rewrite/certainties.h"

namespace onnxscope {
namespace {

// What stays of a declaration that the facts neither confirm nor refute.
enum class Unconfirmed { kNothing, kNames, kAll };

bool may_stay(const Editor& editor, const TensorShapeProto::Dimension& dim, const Dim& size, Unconfirmed kept) {
  if (dim.has(dim.dim_value)) return kept == Unconfirmed::kAll && dim.dim_value >= 0 && !follows_inputs(size);
  if (dim.dim_param.empty()) return true;
  return kept != Unconfirmed::kNothing && !refutes_name(editor, size, dim.dim_param);
}

void refresh_size(const Editor& editor, TensorShapeProto::Dimension& dim, const Dim& size, Unconfirmed kept) {
  if (surely_at_least(size, 0) && size.is_constant()) {
    dim.reset(dim.dim_param);
    return dim.set(dim.dim_value, *size.constant());
  }
  if (may_stay(editor, dim, size, kept)) return;
  dim.reset(dim.dim_value);
  dim.reset(dim.dim_param);
  if (const std::optional<std::string> name = declared_name_of(editor, size)) dim.dim_param = *name;
}

void declare_shape(const Editor& editor, TypeProto::Tensor& tensor, const Dims& shape) {
  Repeated<TensorShapeProto::Dimension>& dims = tensor.shape.edit().dim;
  dims.clear();
  for (const Dim& size : shape) {
    TensorShapeProto::Dimension& dim = dims.add();
    dim.dim_param = declared_name_of(editor, size).value_or("");
    refresh_size(editor, dim, size, Unconfirmed::kNames);
  }
}

void refresh_type(const Editor& editor, TypeProto& type, const Fact& fact, Unconfirmed kept) {
  const Fact& element = fact.container ? fact.container->element : Fact{};
  if (type.sequence_type) refresh_type(editor, type.sequence_type.edit().elem_type.edit(), element, kept);
  if (type.optional_type) refresh_type(editor, type.optional_type.edit().elem_type.edit(), element, kept);
  if (!type.tensor_type->shape) return;
  TypeProto::Tensor& tensor = type.tensor_type.edit();
  if (!fact.shape) {
    if (kept == Unconfirmed::kNothing) return tensor.shape.reset();
    for (TensorShapeProto::Dimension& dim : tensor.shape.edit().dim) refresh_size(editor, dim, Dim::unknown(), kept);
  } else if (tensor.shape->dim.size() != fact.shape->size()) {
    declare_shape(editor, tensor, *fact.shape);
  } else {
    for (size_t axis = 0; axis < fact.shape->size(); ++axis)
      refresh_size(editor, tensor.shape.edit().dim[axis], (*fact.shape)[axis], kept);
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

Fact rank_alone(Fact fact) {
  if (fact.shape) std::ranges::fill(*fact.shape, Dim::unknown());
  return fact;
}

bool nothing_else_tells(const Editor& editor, const EditedValue& value) {
  return value.is_input || value.listings > 0 ||
         (value.producer != kAbsent && editor.node(value.producer).row == nullptr);
}

}  // namespace

void refresh_declaration(const Editor& editor, ValueId id, ValueInfoProto& info) {
  const EditedValue& value = editor.value(id);
  info.name = value.name;
  // Engines infer the types of nodes' outputs only.
  if (value.is_initializer() && value.listings > 0 && info.type->tensor_type->elem_type == 0 && value.fact.shape) {
    declare_type(info.type.edit(), value.fact);
    declare_shape(editor, info.type.edit().tensor_type.edit(), *value.fact.shape);
  }
  const Unconfirmed kept = nothing_else_tells(editor, value) ? Unconfirmed::kAll : Unconfirmed::kNothing;
  if (info.type) refresh_type(editor, info.type.edit(), value.fact, kept);
}

ValueInfoProto declaration_of(const Editor& editor, ValueId id, FunctionRef<Fact()> likely) {
  const EditedValue& value = editor.value(id);
  ValueInfoProto info = value.info != nullptr ? *value.info : ValueInfoProto();
  if (value.declared != nullptr) info.type.edit() = *value.declared;
  const Fact declared = Fact::declared(*info.type, [](std::string_view) { return Dim::unknown(); });
  const Fact fact = value.fact.shape || value.fact.container ? value.fact : rank_alone(likely());
  if (declared.type == DataType::kUndefined && !declared.container) {
    require(declare_type(info.type.edit(), value.fact.type != DataType::kUndefined ? value.fact : fact),
            "the type of '{}' is unknown, so it cannot be an input or an output: declare it in the model's value_info",
            value.name);
  }
  if (fact.shape && !declared.shape && !declared.container)
    declare_shape(editor, info.type.edit().tensor_type.edit(), *fact.shape);
  info.name = value.name;
  refresh_type(editor, info.type.edit(), value.fact,
               nothing_else_tells(editor, value) ? Unconfirmed::kAll : Unconfirmed::kNames);
  return info;
}

}  // namespace onnxscope
