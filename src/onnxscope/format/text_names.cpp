#include "onnxscope/format/text_names.h"

#include <algorithm>
#include <cctype>

#include "onnxscope/format/schema.h"

namespace onnxscope {
namespace {

std::string lower_cased(std::string_view name) {
  std::string lower(name);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  return lower;
}

}  // namespace

std::string text_name_of(DataType type) { return lower_cased(onnx_name_of(type)); }
std::string text_name_of(AttributeType type) { return lower_cased(enum_names(type)[static_cast<int>(type)]); }

std::optional<DataType> data_type_in_text(std::string_view word) {
  const std::optional<DataType> type = data_type_named(word);
  return type && text_name_of(*type) == word ? type : std::nullopt;
}

std::optional<AttributeType> attribute_type_in_text(std::string_view word) {
  for (size_t i = 0; i < enum_names(AttributeType{}).size(); ++i) {
    if (text_name_of(static_cast<AttributeType>(i)) == word) return static_cast<AttributeType>(i);
  }
  return std::nullopt;
}

}  // namespace onnxscope
