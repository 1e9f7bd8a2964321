#include "onnxscope/format/text_names.h"

#include "onnxscope/base/text.h"
#include "onnxscope/format/schema.h"

namespace onnxscope {

std::string text_name_of(DataType type) { return lowercase(onnx_name_of(type)); }
std::string text_name_of(AttributeType type) { return lowercase(enum_names(type)[static_cast<int>(type)]); }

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
