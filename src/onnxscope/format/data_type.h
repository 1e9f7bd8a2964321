#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace onnxscope {

// The values are those of TensorProto.DataType.
enum class DataType : int32_t {
  kUndefined = 0,
  kFloat32,
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kInt32,
  kInt64,
  kString,
  kBool,
  kFloat16,
  kFloat64,
  kUint32,
  kUint64,
  kComplex64,
  kComplex128,
  kBfloat16,
  kFloat8E4M3FN,
  kFloat8E4M3FNUZ,
  kFloat8E5M2,
  kFloat8E5M2FNUZ,
  kUint4,
  kInt4,
  kFloat4E2M1,
  kFloat8E8M0,
  kUint2,
  kInt2,
  kFloat6E2M3,
  kFloat6E3M2,
};

inline constexpr int kDataTypeCount = static_cast<int>(DataType::kFloat6E3M2) + 1;

// Throws for a number that ONNX does not define. 0 is kUndefined.
DataType data_type_from(int64_t number);

// As NumPy and ml_dtypes spell it: "float32", "float8_e4m3fn".
std::string_view name_of(DataType type);
// As ONNX's schema spells it: "FLOAT", "FLOAT8E4M3FN".
std::string_view onnx_name_of(DataType type);
// Takes either spelling, in any case.
std::optional<DataType> data_type_named(std::string_view name);

// 0 for strings and kUndefined.
int bit_width(DataType type);
// What that many elements take in a file, where those narrower than a byte are packed. Throws on overflow.
int64_t byte_size(DataType type, int64_t elements);

bool is_floating(DataType type);  // real, of any width
bool is_integer(DataType type);   // bool is not
bool is_complex(DataType type);
bool is_signed(DataType type);  // holds negative numbers

}  // namespace onnxscope
