#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "onnxscope/format/data_type.h"
#include "onnxscope/format/messages.h"

// How the text syntax spells types: as the schema does, in lower case.
namespace onnxscope {

std::string text_name_of(DataType type);
std::string text_name_of(AttributeType type);

std::optional<DataType> data_type_in_text(std::string_view word);
std::optional<AttributeType> attribute_type_in_text(std::string_view word);

}  // namespace onnxscope
