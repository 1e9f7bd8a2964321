#pragma once

#include "onnxscope/format/data_type.h"

namespace onnxscope {

// The field of TensorProto that holds a type's elements when raw_data does not.
enum class TypedField { kFloat, kDouble, kInt32, kInt64, kUint64, kString };

constexpr TypedField typed_field_of(DataType type) {
  switch (type) {
    case DataType::kFloat32:
    case DataType::kComplex64: return TypedField::kFloat;
    case DataType::kFloat64:
    case DataType::kComplex128: return TypedField::kDouble;
    case DataType::kInt64: return TypedField::kInt64;
    case DataType::kUint32:
    case DataType::kUint64: return TypedField::kUint64;
    case DataType::kString: return TypedField::kString;
    default: return TypedField::kInt32;
  }
}

}  // namespace onnxscope
