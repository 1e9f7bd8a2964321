#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "onnxscope/format/messages.h"

namespace onnxscope {

// Each kind of value that an attribute can have, alone and as a list, with the fields that hold it.
struct AttributeKind {
  AttributeType single, list;
  std::string_view single_field, list_field;
};

inline constexpr std::array<AttributeKind, 7> kAttributeKinds{{
    {AttributeType::kFloat, AttributeType::kFloats, "f", "floats"},
    {AttributeType::kInt, AttributeType::kInts, "i", "ints"},
    {AttributeType::kString, AttributeType::kStrings, "s", "strings"},
    {AttributeType::kTensor, AttributeType::kTensors, "t", "tensors"},
    {AttributeType::kGraph, AttributeType::kGraphs, "g", "graphs"},
    {AttributeType::kSparseTensor, AttributeType::kSparseTensors, "sparse_tensor", "sparse_tensors"},
    {AttributeType::kTypeProto, AttributeType::kTypeProtos, "tp", "type_protos"},
}};

// The types of the values that the attribute holds, whatever its `type` says.
std::vector<AttributeType> held_types(const AttributeProto& attribute);

}  // namespace onnxscope
