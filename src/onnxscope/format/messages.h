#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "onnxscope/base/bytes.h"
#include "onnxscope/format/message.h"

// ONNX's messages, under the schema's own names. schema.cpp gives each field its number.
namespace onnxscope {

struct DataOrigin;
struct GraphProto;
struct TypeProto;

struct StringStringEntryProto : MessageOf<MessageKind::kStringStringEntry> {
  std::string key, value;
};

struct OperatorSetIdProto : MessageOf<MessageKind::kOperatorSetId> {
  std::string domain;
  int64_t version = 0;
};

enum class DataLocation : int32_t { kDefault, kExternal };

// Read the payload with tensor_bytes (tensor_data.h), which knows the field that holds it.
struct TensorProto : MessageOf<MessageKind::kTensor> {
  struct Segment : MessageOf<MessageKind::kSegment> {
    int64_t begin = 0, end = 0;
  };

  std::string name, doc_string;
  int32_t data_type = 0;
  DataLocation data_location = DataLocation::kDefault;
  Bytes raw_data;
  std::vector<int64_t> dims;
  PackedList<float> float_data;
  PackedList<double> double_data;
  std::vector<int32_t> int32_data;
  std::vector<int64_t> int64_data;
  std::vector<uint64_t> uint64_data;
  std::vector<std::string> string_data;
  Child<Segment> segment;
  Repeated<StringStringEntryProto> external_data, metadata_props;

  std::shared_ptr<const DataOrigin> origin;  // no field: the file in which loading left the payload
};

struct SparseTensorProto : MessageOf<MessageKind::kSparseTensor> {
  Child<TensorProto> values, indices;
  std::vector<int64_t> dims;
};

struct TensorShapeProto : MessageOf<MessageKind::kTensorShape> {
  struct Dimension : MessageOf<MessageKind::kDimension> {
    int64_t dim_value = 0;  // or dim_param, or neither
    std::string dim_param, denotation;
  };

  Repeated<Dimension> dim;
};

struct TypeProto : MessageOf<MessageKind::kType> {
  struct Tensor : MessageOf<MessageKind::kTensorType> {
    int32_t elem_type = 0;
    Child<TensorShapeProto> shape;  // absent where the rank is unknown
  };
  struct Sequence : MessageOf<MessageKind::kSequenceType> {
    Child<TypeProto> elem_type;
  };
  struct Map : MessageOf<MessageKind::kMapType> {
    int32_t key_type = 0;
    Child<TypeProto> value_type;
  };
  struct Optional : MessageOf<MessageKind::kOptionalType> {
    Child<TypeProto> elem_type;
  };
  struct SparseTensor : MessageOf<MessageKind::kSparseTensorType> {
    int32_t elem_type = 0;
    Child<TensorShapeProto> shape;
  };
  struct Opaque : MessageOf<MessageKind::kOpaqueType> {
    std::string domain, name;
  };

  std::string denotation;
  // At most one of these:
  Child<Tensor> tensor_type;
  Child<Sequence> sequence_type;
  Child<Map> map_type;
  Child<Optional> optional_type;
  Child<SparseTensor> sparse_tensor_type;
  Child<Opaque> opaque_type;
};

struct ValueInfoProto : MessageOf<MessageKind::kValueInfo> {
  std::string name, doc_string;
  Child<TypeProto> type;
  Repeated<StringStringEntryProto> metadata_props;
};

enum class AttributeType : int32_t {
  kUndefined,
  kFloat,
  kInt,
  kString,
  kTensor,
  kGraph,
  kFloats,
  kInts,
  kStrings,
  kTensors,
  kGraphs,
  kSparseTensor,
  kSparseTensors,
  kTypeProto,
  kTypeProtos,
};

struct AttributeProto : MessageOf<MessageKind::kAttribute> {
  std::string name, ref_attr_name, doc_string;
  AttributeType type = AttributeType::kUndefined;
  float f = 0;
  int64_t i = 0;
  std::string s;
  Child<TensorProto> t;
  Child<GraphProto> g;
  Child<SparseTensorProto> sparse_tensor;
  Child<TypeProto> tp;
  std::vector<float> floats;
  std::vector<int64_t> ints;
  std::vector<std::string> strings;
  Repeated<TensorProto> tensors;
  Repeated<GraphProto> graphs;
  Repeated<SparseTensorProto> sparse_tensors;
  Repeated<TypeProto> type_protos;
};

struct IntIntListEntryProto : MessageOf<MessageKind::kIntIntListEntry> {
  int64_t key = 0;
  std::vector<int64_t> value;
};

struct SimpleShardedDimProto : MessageOf<MessageKind::kSimpleShardedDim> {
  int64_t dim_value = 0;  // or dim_param
  std::string dim_param;
  int64_t num_shards = 0;
};

struct ShardedDimProto : MessageOf<MessageKind::kShardedDim> {
  int64_t axis = 0;
  Repeated<SimpleShardedDimProto> simple_sharding;
};

struct ShardingSpecProto : MessageOf<MessageKind::kShardingSpec> {
  std::string tensor_name;
  std::vector<int64_t> device;
  Repeated<IntIntListEntryProto> index_to_device_group_map;
  Repeated<ShardedDimProto> sharded_dim;
};

struct NodeDeviceConfigurationProto : MessageOf<MessageKind::kNodeDeviceConfiguration> {
  std::string configuration_id;
  int32_t pipeline_stage = 0;
  Repeated<ShardingSpecProto> sharding_spec;
};

struct DeviceConfigurationProto : MessageOf<MessageKind::kDeviceConfiguration> {
  std::string name;
  int32_t num_devices = 0;
  std::vector<std::string> device;
};

struct NodeProto : MessageOf<MessageKind::kNode> {
  std::string name, op_type, domain, overload, doc_string;
  std::vector<std::string> input, output;
  Repeated<AttributeProto> attribute;
  Repeated<StringStringEntryProto> metadata_props;
  Repeated<NodeDeviceConfigurationProto> device_configurations;
};

struct TensorAnnotation : MessageOf<MessageKind::kTensorAnnotation> {
  std::string tensor_name;
  Repeated<StringStringEntryProto> quant_parameter_tensor_names;
};

struct GraphProto : MessageOf<MessageKind::kGraph> {
  std::string name, doc_string;
  Repeated<NodeProto> node;
  Repeated<TensorProto> initializer;
  Repeated<SparseTensorProto> sparse_initializer;
  Repeated<ValueInfoProto> input, output, value_info;
  Repeated<TensorAnnotation> quantization_annotation;
  Repeated<StringStringEntryProto> metadata_props;
};

struct FunctionProto : MessageOf<MessageKind::kFunction> {
  std::string name, domain, overload, doc_string;
  std::vector<std::string> input, output, attribute;
  Repeated<AttributeProto> attribute_proto;
  Repeated<NodeProto> node;
  Repeated<OperatorSetIdProto> opset_import;
  Repeated<ValueInfoProto> value_info;
  Repeated<StringStringEntryProto> metadata_props;
};

struct TrainingInfoProto : MessageOf<MessageKind::kTrainingInfo> {
  Child<GraphProto> initialization, algorithm;
  Repeated<StringStringEntryProto> initialization_binding, update_binding;
};

inline constexpr int64_t kIrVersion = 14;

struct ModelProto : MessageOf<MessageKind::kModel> {
  int64_t ir_version = 0, model_version = 0;
  std::string producer_name, producer_version, domain, doc_string;
  Child<GraphProto> graph;
  Repeated<OperatorSetIdProto> opset_import;
  Repeated<FunctionProto> functions;
  Repeated<StringStringEntryProto> metadata_props;
  Repeated<TrainingInfoProto> training_info;
  Repeated<DeviceConfigurationProto> configuration;
};

}  // namespace onnxscope
