#include "onnxscope/format/schema.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace onnxscope {
namespace {

enum FieldOption { kPlain, kPacked, kBinary, kInOneof };

template <class Owner, class Member>
Owner owner_of(Member Owner::*);

template <class T>
T& erased(T& member) {
  return member;
}
template <class T>
AnyChild& erased(Child<T>& member) {
  return member;
}
template <class T>
AnyRepeated& erased(Repeated<T>& member) {
  return member;
}

template <class Member>
constexpr MessageKind kHeldKind{};
template <class T>
constexpr MessageKind kHeldKind<Child<T>> = T::kKind;
template <class T>
constexpr MessageKind kHeldKind<Repeated<T>> = T::kKind;

template <auto Member>
constexpr Field field(int number, std::string_view name, FieldOption option = kPlain) {
  using Owner = decltype(owner_of(Member));
  using Type = std::remove_reference_t<decltype(std::declval<Owner>().*Member)>;
  return {number,
          name,
          +[](Message& message) -> auto& { return erased(static_cast<Owner&>(message).*Member); },
          kHeldKind<Type>,
          !Scalar<Type> && !std::is_base_of_v<AnyChild, Type>,
          option == kPacked,
          option == kBinary,
          option == kInOneof};
}

template <class T>
constexpr Schema describe(std::string_view name, std::span<const Field> fields, std::string_view oneof = {}) {
  Schema schema{
      .name = name,
      .fields = fields,
      .oneof = oneof,
      .make = []() -> MessagePtr { return std::make_shared<T>(); },
      .move_assign = [](Message& to, Message& from) { static_cast<T&>(to) = std::move(static_cast<T&>(from)); },
      .clone = [](const Message& from) -> MessagePtr { return std::make_shared<T>(static_cast<const T&>(from)); },
  };
  for (const Field& each : fields) schema.by_number[each.number] = &each;
  return schema;
}

constexpr std::array kAttributeFields{
    field<&AttributeProto::name>(1, "name"),
    field<&AttributeProto::f>(2, "f"),
    field<&AttributeProto::i>(3, "i"),
    field<&AttributeProto::s>(4, "s", kBinary),
    field<&AttributeProto::t>(5, "t"),
    field<&AttributeProto::g>(6, "g"),
    field<&AttributeProto::floats>(7, "floats"),
    field<&AttributeProto::ints>(8, "ints"),
    field<&AttributeProto::strings>(9, "strings", kBinary),
    field<&AttributeProto::tensors>(10, "tensors"),
    field<&AttributeProto::graphs>(11, "graphs"),
    field<&AttributeProto::doc_string>(13, "doc_string"),
    field<&AttributeProto::tp>(14, "tp"),
    field<&AttributeProto::type_protos>(15, "type_protos"),
    field<&AttributeProto::type>(20, "type"),
    field<&AttributeProto::ref_attr_name>(21, "ref_attr_name"),
    field<&AttributeProto::sparse_tensor>(22, "sparse_tensor"),
    field<&AttributeProto::sparse_tensors>(23, "sparse_tensors"),
};

constexpr std::array kValueInfoFields{
    field<&ValueInfoProto::name>(1, "name"),
    field<&ValueInfoProto::type>(2, "type"),
    field<&ValueInfoProto::doc_string>(3, "doc_string"),
    field<&ValueInfoProto::metadata_props>(4, "metadata_props"),
};

constexpr std::array kNodeFields{
    field<&NodeProto::input>(1, "input"),
    field<&NodeProto::output>(2, "output"),
    field<&NodeProto::name>(3, "name"),
    field<&NodeProto::op_type>(4, "op_type"),
    field<&NodeProto::attribute>(5, "attribute"),
    field<&NodeProto::doc_string>(6, "doc_string"),
    field<&NodeProto::domain>(7, "domain"),
    field<&NodeProto::overload>(8, "overload"),
    field<&NodeProto::metadata_props>(9, "metadata_props"),
    field<&NodeProto::device_configurations>(10, "device_configurations"),
};

constexpr std::array kIntIntListEntryFields{
    field<&IntIntListEntryProto::key>(1, "key"),
    field<&IntIntListEntryProto::value>(2, "value"),
};

constexpr std::array kNodeDeviceConfigurationFields{
    field<&NodeDeviceConfigurationProto::configuration_id>(1, "configuration_id"),
    field<&NodeDeviceConfigurationProto::sharding_spec>(2, "sharding_spec"),
    field<&NodeDeviceConfigurationProto::pipeline_stage>(3, "pipeline_stage"),
};

constexpr std::array kShardingSpecFields{
    field<&ShardingSpecProto::tensor_name>(1, "tensor_name"),
    field<&ShardingSpecProto::device>(2, "device"),
    field<&ShardingSpecProto::index_to_device_group_map>(3, "index_to_device_group_map"),
    field<&ShardingSpecProto::sharded_dim>(4, "sharded_dim"),
};

constexpr std::array kShardedDimFields{
    field<&ShardedDimProto::axis>(1, "axis"),
    field<&ShardedDimProto::simple_sharding>(2, "simple_sharding"),
};

constexpr std::array kSimpleShardedDimFields{
    field<&SimpleShardedDimProto::dim_value>(1, "dim_value", kInOneof),
    field<&SimpleShardedDimProto::dim_param>(2, "dim_param", kInOneof),
    field<&SimpleShardedDimProto::num_shards>(3, "num_shards"),
};

constexpr std::array kTrainingInfoFields{
    field<&TrainingInfoProto::initialization>(1, "initialization"),
    field<&TrainingInfoProto::algorithm>(2, "algorithm"),
    field<&TrainingInfoProto::initialization_binding>(3, "initialization_binding"),
    field<&TrainingInfoProto::update_binding>(4, "update_binding"),
};

constexpr std::array kModelFields{
    field<&ModelProto::ir_version>(1, "ir_version"),
    field<&ModelProto::producer_name>(2, "producer_name"),
    field<&ModelProto::producer_version>(3, "producer_version"),
    field<&ModelProto::domain>(4, "domain"),
    field<&ModelProto::model_version>(5, "model_version"),
    field<&ModelProto::doc_string>(6, "doc_string"),
    field<&ModelProto::graph>(7, "graph"),
    field<&ModelProto::opset_import>(8, "opset_import"),
    field<&ModelProto::metadata_props>(14, "metadata_props"),
    field<&ModelProto::training_info>(20, "training_info"),
    field<&ModelProto::functions>(25, "functions"),
    field<&ModelProto::configuration>(26, "configuration"),
};

constexpr std::array kDeviceConfigurationFields{
    field<&DeviceConfigurationProto::name>(1, "name"),
    field<&DeviceConfigurationProto::num_devices>(2, "num_devices"),
    field<&DeviceConfigurationProto::device>(3, "device"),
};

constexpr std::array kStringStringEntryFields{
    field<&StringStringEntryProto::key>(1, "key"),
    field<&StringStringEntryProto::value>(2, "value"),
};

constexpr std::array kTensorAnnotationFields{
    field<&TensorAnnotation::tensor_name>(1, "tensor_name"),
    field<&TensorAnnotation::quant_parameter_tensor_names>(2, "quant_parameter_tensor_names"),
};

constexpr std::array kGraphFields{
    field<&GraphProto::node>(1, "node"),
    field<&GraphProto::name>(2, "name"),
    field<&GraphProto::initializer>(5, "initializer"),
    field<&GraphProto::doc_string>(10, "doc_string"),
    field<&GraphProto::input>(11, "input"),
    field<&GraphProto::output>(12, "output"),
    field<&GraphProto::value_info>(13, "value_info"),
    field<&GraphProto::quantization_annotation>(14, "quantization_annotation"),
    field<&GraphProto::sparse_initializer>(15, "sparse_initializer"),
    field<&GraphProto::metadata_props>(16, "metadata_props"),
};

constexpr std::array kTensorFields{
    field<&TensorProto::dims>(1, "dims"),
    field<&TensorProto::data_type>(2, "data_type"),
    field<&TensorProto::segment>(3, "segment"),
    field<&TensorProto::float_data>(4, "float_data", kPacked),
    field<&TensorProto::int32_data>(5, "int32_data", kPacked),
    field<&TensorProto::string_data>(6, "string_data", kBinary),
    field<&TensorProto::int64_data>(7, "int64_data", kPacked),
    field<&TensorProto::name>(8, "name"),
    field<&TensorProto::raw_data>(9, "raw_data", kBinary),
    field<&TensorProto::double_data>(10, "double_data", kPacked),
    field<&TensorProto::uint64_data>(11, "uint64_data", kPacked),
    field<&TensorProto::doc_string>(12, "doc_string"),
    field<&TensorProto::external_data>(13, "external_data"),
    field<&TensorProto::data_location>(14, "data_location"),
    field<&TensorProto::metadata_props>(16, "metadata_props"),
};

constexpr std::array kSegmentFields{
    field<&TensorProto::Segment::begin>(1, "begin"),
    field<&TensorProto::Segment::end>(2, "end"),
};

constexpr std::array kSparseTensorFields{
    field<&SparseTensorProto::values>(1, "values"),
    field<&SparseTensorProto::indices>(2, "indices"),
    field<&SparseTensorProto::dims>(3, "dims"),
};

constexpr std::array kTensorShapeFields{
    field<&TensorShapeProto::dim>(1, "dim"),
};

constexpr std::array kDimensionFields{
    field<&TensorShapeProto::Dimension::dim_value>(1, "dim_value", kInOneof),
    field<&TensorShapeProto::Dimension::dim_param>(2, "dim_param", kInOneof),
    field<&TensorShapeProto::Dimension::denotation>(3, "denotation"),
};

constexpr std::array kTypeFields{
    field<&TypeProto::tensor_type>(1, "tensor_type", kInOneof),
    field<&TypeProto::sequence_type>(4, "sequence_type", kInOneof),
    field<&TypeProto::map_type>(5, "map_type", kInOneof),
    field<&TypeProto::denotation>(6, "denotation"),
    field<&TypeProto::opaque_type>(7, "opaque_type", kInOneof),
    field<&TypeProto::sparse_tensor_type>(8, "sparse_tensor_type", kInOneof),
    field<&TypeProto::optional_type>(9, "optional_type", kInOneof),
};

constexpr std::array kTypeTensorFields{
    field<&TypeProto::Tensor::elem_type>(1, "elem_type"),
    field<&TypeProto::Tensor::shape>(2, "shape"),
};

constexpr std::array kTypeSequenceFields{
    field<&TypeProto::Sequence::elem_type>(1, "elem_type"),
};

constexpr std::array kTypeMapFields{
    field<&TypeProto::Map::key_type>(1, "key_type"),
    field<&TypeProto::Map::value_type>(2, "value_type"),
};

constexpr std::array kTypeOptionalFields{
    field<&TypeProto::Optional::elem_type>(1, "elem_type"),
};

constexpr std::array kTypeSparseTensorFields{
    field<&TypeProto::SparseTensor::elem_type>(1, "elem_type"),
    field<&TypeProto::SparseTensor::shape>(2, "shape"),
};

constexpr std::array kTypeOpaqueFields{
    field<&TypeProto::Opaque::domain>(1, "domain"),
    field<&TypeProto::Opaque::name>(2, "name"),
};

constexpr std::array kOperatorSetIdFields{
    field<&OperatorSetIdProto::domain>(1, "domain"),
    field<&OperatorSetIdProto::version>(2, "version"),
};

constexpr std::array kFunctionFields{
    field<&FunctionProto::name>(1, "name"),
    field<&FunctionProto::input>(4, "input"),
    field<&FunctionProto::output>(5, "output"),
    field<&FunctionProto::attribute>(6, "attribute"),
    field<&FunctionProto::node>(7, "node"),
    field<&FunctionProto::doc_string>(8, "doc_string"),
    field<&FunctionProto::opset_import>(9, "opset_import"),
    field<&FunctionProto::domain>(10, "domain"),
    field<&FunctionProto::attribute_proto>(11, "attribute_proto"),
    field<&FunctionProto::value_info>(12, "value_info"),
    field<&FunctionProto::overload>(13, "overload"),
    field<&FunctionProto::metadata_props>(14, "metadata_props"),
};

constexpr std::array kSequenceFields{
    field<&SequenceProto::name>(1, "name"),
    field<&SequenceProto::elem_type>(2, "elem_type"),
    field<&SequenceProto::tensor_values>(3, "tensor_values"),
    field<&SequenceProto::sparse_tensor_values>(4, "sparse_tensor_values"),
    field<&SequenceProto::sequence_values>(5, "sequence_values"),
    field<&SequenceProto::map_values>(6, "map_values"),
    field<&SequenceProto::optional_values>(7, "optional_values"),
};

constexpr std::array kMapFields{
    field<&MapProto::name>(1, "name"),     field<&MapProto::key_type>(2, "key_type"),
    field<&MapProto::keys>(3, "keys"),     field<&MapProto::string_keys>(4, "string_keys", kBinary),
    field<&MapProto::values>(5, "values"),
};

constexpr std::array kOptionalFields{
    field<&OptionalProto::name>(1, "name"),
    field<&OptionalProto::elem_type>(2, "elem_type"),
    field<&OptionalProto::tensor_value>(3, "tensor_value"),
    field<&OptionalProto::sparse_tensor_value>(4, "sparse_tensor_value"),
    field<&OptionalProto::sequence_value>(5, "sequence_value"),
    field<&OptionalProto::map_value>(6, "map_value"),
    field<&OptionalProto::optional_value>(7, "optional_value"),
};

constexpr std::array kOperatorFields{
    field<&OperatorProto::op_type>(1, "op_type"),
    field<&OperatorProto::since_version>(2, "since_version"),
    field<&OperatorProto::status>(3, "status"),
    field<&OperatorProto::doc_string>(10, "doc_string"),
};

constexpr std::array kOperatorSetFields{
    field<&OperatorSetProto::magic>(1, "magic"),
    field<&OperatorSetProto::ir_version>(2, "ir_version"),
    field<&OperatorSetProto::ir_version_prerelease>(3, "ir_version_prerelease"),
    field<&OperatorSetProto::domain>(4, "domain"),
    field<&OperatorSetProto::opset_version>(5, "opset_version"),
    field<&OperatorSetProto::doc_string>(6, "doc_string"),
    field<&OperatorSetProto::ir_build_metadata>(7, "ir_build_metadata"),
    field<&OperatorSetProto::operators>(8, "operator"),
    field<&OperatorSetProto::functions>(9, "functions"),
};

// In the order of MessageKind.
constexpr std::array<Schema, kMessageKindCount> kSchemas{
    describe<AttributeProto>("AttributeProto", kAttributeFields),
    describe<ValueInfoProto>("ValueInfoProto", kValueInfoFields),
    describe<NodeProto>("NodeProto", kNodeFields),
    describe<IntIntListEntryProto>("IntIntListEntryProto", kIntIntListEntryFields),
    describe<NodeDeviceConfigurationProto>("NodeDeviceConfigurationProto", kNodeDeviceConfigurationFields),
    describe<ShardingSpecProto>("ShardingSpecProto", kShardingSpecFields),
    describe<ShardedDimProto>("ShardedDimProto", kShardedDimFields),
    describe<SimpleShardedDimProto>("SimpleShardedDimProto", kSimpleShardedDimFields, "dim"),
    describe<TrainingInfoProto>("TrainingInfoProto", kTrainingInfoFields),
    describe<ModelProto>("ModelProto", kModelFields),
    describe<DeviceConfigurationProto>("DeviceConfigurationProto", kDeviceConfigurationFields),
    describe<StringStringEntryProto>("StringStringEntryProto", kStringStringEntryFields),
    describe<TensorAnnotation>("TensorAnnotation", kTensorAnnotationFields),
    describe<GraphProto>("GraphProto", kGraphFields),
    describe<TensorProto>("TensorProto", kTensorFields),
    describe<TensorProto::Segment>("TensorProto.Segment", kSegmentFields),
    describe<SparseTensorProto>("SparseTensorProto", kSparseTensorFields),
    describe<TensorShapeProto>("TensorShapeProto", kTensorShapeFields),
    describe<TensorShapeProto::Dimension>("TensorShapeProto.Dimension", kDimensionFields, "value"),
    describe<TypeProto>("TypeProto", kTypeFields, "value"),
    describe<TypeProto::Tensor>("TypeProto.Tensor", kTypeTensorFields),
    describe<TypeProto::Sequence>("TypeProto.Sequence", kTypeSequenceFields),
    describe<TypeProto::Map>("TypeProto.Map", kTypeMapFields),
    describe<TypeProto::Optional>("TypeProto.Optional", kTypeOptionalFields),
    describe<TypeProto::SparseTensor>("TypeProto.SparseTensor", kTypeSparseTensorFields),
    describe<TypeProto::Opaque>("TypeProto.Opaque", kTypeOpaqueFields),
    describe<OperatorSetIdProto>("OperatorSetIdProto", kOperatorSetIdFields),
    describe<FunctionProto>("FunctionProto", kFunctionFields),
    describe<SequenceProto>("SequenceProto", kSequenceFields),
    describe<MapProto>("MapProto", kMapFields),
    describe<OptionalProto>("OptionalProto", kOptionalFields),
    describe<OperatorProto>("OperatorProto", kOperatorFields),
    describe<OperatorSetProto>("OperatorSetProto", kOperatorSetFields),
};

}  // namespace

const Schema& schema_of(MessageKind kind) { return kSchemas[static_cast<int>(kind)]; }

const Field* Schema::find(std::string_view field_name) const {
  const auto found = std::ranges::find(fields, field_name, &Field::name);
  return found != fields.end() ? &*found : nullptr;
}

std::span<const std::string_view> enum_names(AttributeType /*type*/) {
  static constexpr std::string_view kNames[] = {
      "UNDEFINED", "FLOAT",   "INT",    "STRING",        "TENSOR",         "GRAPH",      "FLOATS",     "INTS",
      "STRINGS",   "TENSORS", "GRAPHS", "SPARSE_TENSOR", "SPARSE_TENSORS", "TYPE_PROTO", "TYPE_PROTOS"};
  return kNames;
}

std::span<const std::string_view> enum_names(DataLocation /*type*/) {
  static constexpr std::string_view kNames[] = {"DEFAULT", "EXTERNAL"};
  return kNames;
}

std::span<const std::string_view> enum_names(OperatorStatus /*type*/) {
  static constexpr std::string_view kNames[] = {"EXPERIMENTAL", "STABLE"};
  return kNames;
}

}  // namespace onnxscope
