#include "onnxscope/machine/peak_types.h"

#include <string>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/text.h"

namespace onnxscope {
namespace {

constexpr std::pair<std::string_view, DataType> kShortTypeNames[] = {
    {"fp64", DataType::kFloat64},   {"f64", DataType::kFloat64},    {"fp32", DataType::kFloat32},
    {"f32", DataType::kFloat32},    {"single", DataType::kFloat32}, {"fp16", DataType::kFloat16},
    {"f16", DataType::kFloat16},    {"half", DataType::kFloat16},   {"bf16", DataType::kBfloat16},
    {"fp4", DataType::kFloat4E2M1}, {"i32", DataType::kInt32},      {"i16", DataType::kInt16},
    {"i8", DataType::kInt8},        {"u8", DataType::kUint8},       {"i4", DataType::kInt4},
};

[[noreturn]] void refuse_peak_type(std::string_view name) {
  std::vector<std::string> known;
  for (int number = 0; number < kDataTypeCount; ++number) {
    const DataType type = data_type_from(number);
    if (is_floating(type) || is_integer(type)) known.emplace_back(name_of(type));
  }
  for (const auto& [short_name, type] : kShortTypeNames) known.emplace_back(short_name);
  fail(R"(a peak's "dtype" is '{}', which is none of {}, fp8)", name, list_of(known, known.size()));
}

}  // namespace

std::vector<DataType> peak_types_named(std::string_view name) {
  std::string word = lowercase(name);
  std::erase(word, ' ');
  if (word == "fp8" || word == "float8")
    return {DataType::kFloat8E4M3FN, DataType::kFloat8E4M3FNUZ, DataType::kFloat8E5M2, DataType::kFloat8E5M2FNUZ};
  for (const auto& [short_name, type] : kShortTypeNames) {
    if (word == short_name) return {type};
  }
  const DataType type = data_type_named(word).value_or(DataType::kUndefined);
  if (type == DataType::kUndefined) refuse_peak_type(name);
  return {type};
}

}  // namespace onnxscope
