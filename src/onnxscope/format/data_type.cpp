#include "onnxscope/format/data_type.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {

enum Family { kOther, kUnsigned, kSigned, kReal, kComplex };

struct DataTypeRow {
  std::string_view name, onnx_name;
  int bits;
  Family family;
};

constexpr std::array<DataTypeRow, kDataTypeCount> kDataTypes{{
    {"undefined", "UNDEFINED", 0, kOther},
    {"float32", "FLOAT", 32, kReal},
    {"uint8", "UINT8", 8, kUnsigned},
    {"int8", "INT8", 8, kSigned},
    {"uint16", "UINT16", 16, kUnsigned},
    {"int16", "INT16", 16, kSigned},
    {"int32", "INT32", 32, kSigned},
    {"int64", "INT64", 64, kSigned},
    {"string", "STRING", 0, kOther},
    {"bool", "BOOL", 8, kOther},
    {"float16", "FLOAT16", 16, kReal},
    {"float64", "DOUBLE", 64, kReal},
    {"uint32", "UINT32", 32, kUnsigned},
    {"uint64", "UINT64", 64, kUnsigned},
    {"complex64", "COMPLEX64", 64, kComplex},
    {"complex128", "COMPLEX128", 128, kComplex},
    {"bfloat16", "BFLOAT16", 16, kReal},
    {"float8_e4m3fn", "FLOAT8E4M3FN", 8, kReal},
    {"float8_e4m3fnuz", "FLOAT8E4M3FNUZ", 8, kReal},
    {"float8_e5m2", "FLOAT8E5M2", 8, kReal},
    {"float8_e5m2fnuz", "FLOAT8E5M2FNUZ", 8, kReal},
    {"uint4", "UINT4", 4, kUnsigned},
    {"int4", "INT4", 4, kSigned},
    {"float4_e2m1fn", "FLOAT4E2M1", 4, kReal},
    {"float8_e8m0fnu", "FLOAT8E8M0", 8, kReal},
    {"uint2", "UINT2", 2, kUnsigned},
    {"int2", "INT2", 2, kSigned},
    {"float6_e2m3fn", "FLOAT6E2M3", 6, kReal},
    {"float6_e3m2fn", "FLOAT6E3M2", 6, kReal},
}};

const DataTypeRow& row_of(DataType type) {
  return kDataTypes[static_cast<int>(data_type_from(static_cast<int>(type)))];
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

}  // namespace

DataType data_type_from(int64_t number) {
  require(number >= 0 && number < kDataTypeCount, "element type {} is not one that ONNX defines", number);
  return static_cast<DataType>(number);
}

std::string_view name_of(DataType type) { return row_of(type).name; }
std::string_view onnx_name_of(DataType type) { return row_of(type).onnx_name; }

std::optional<DataType> data_type_named(std::string_view name) {
  for (int i = 0; i < kDataTypeCount; ++i) {
    if (equal_ignoring_case(name, kDataTypes[i].name) || equal_ignoring_case(name, kDataTypes[i].onnx_name)) {
      return static_cast<DataType>(i);
    }
  }
  return std::nullopt;
}

int bit_width(DataType type) { return row_of(type).bits; }

int64_t byte_size(DataType type, int64_t elements) {
  require(elements >= 0, "a number of elements is negative ({})", elements);
  const int bits = bit_width(type);
  return checked_add(checked_mul(elements / 8, bits), ceil_div(elements % 8 * bits, 8));
}

bool is_floating(DataType type) { return row_of(type).family == kReal; }
bool is_integer(DataType type) { return row_of(type).family == kSigned || row_of(type).family == kUnsigned; }
bool is_complex(DataType type) { return row_of(type).family == kComplex; }
bool is_signed(DataType type) { return row_of(type).family >= kSigned && type != DataType::kFloat8E8M0; }

}  // namespace onnxscope
