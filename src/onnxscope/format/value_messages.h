#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "onnxscope/format/messages.h"

// The messages that never occur in a model: values of test data, and operator sets.
namespace onnxscope {

struct MapProto;
struct OptionalProto;

struct SequenceProto : MessageOf<MessageKind::kSequence> {
  std::string name;
  int32_t elem_type = 0;
  Repeated<TensorProto> tensor_values;
  Repeated<SparseTensorProto> sparse_tensor_values;
  Repeated<SequenceProto> sequence_values;
  Repeated<MapProto> map_values;
  Repeated<OptionalProto> optional_values;
};

struct MapProto : MessageOf<MessageKind::kMap> {
  std::string name;
  int32_t key_type = 0;
  std::vector<int64_t> keys;
  std::vector<std::string> string_keys;
  Child<SequenceProto> values;
};

struct OptionalProto : MessageOf<MessageKind::kOptional> {
  std::string name;
  int32_t elem_type = 0;
  Child<TensorProto> tensor_value;
  Child<SparseTensorProto> sparse_tensor_value;
  Child<SequenceProto> sequence_value;
  Child<MapProto> map_value;
  Child<OptionalProto> optional_value;
};

enum class OperatorStatus : int32_t { kExperimental, kStable };

struct OperatorProto : MessageOf<MessageKind::kOperator> {
  std::string op_type, doc_string;
  int64_t since_version = 0;
  OperatorStatus status = OperatorStatus::kExperimental;
};

struct OperatorSetProto : MessageOf<MessageKind::kOperatorSet> {
  std::string magic, ir_version_prerelease, ir_build_metadata, domain, doc_string;
  int64_t ir_version = 0, opset_version = 0;
  Repeated<OperatorProto> operators;
  Repeated<FunctionProto> functions;
};

}  // namespace onnxscope
