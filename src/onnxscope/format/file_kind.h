#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "onnxscope/base/file.h"

namespace onnxscope {

// kText is ONNX's own syntax, and kTextproto is protobuf's.
enum class ModelFormat { kBinary, kText, kJson, kTextproto };

// By the extension, in any case, as the onnx package goes. One that it does not know is binary.
ModelFormat model_format_of(const Path& path);

// By the contents where there is no extension, as with a pipe. A binary model is one under protobuf's other extensions
// too.
ModelFormat model_format_of(const Path& path, std::string_view contents);

// Where `contents` are something that is often mistaken for a model: what they are, and what to do.
std::optional<std::string> describe_other_file(std::string_view contents);

// Every known writer of binary models puts ir_version first, as field 1.
bool starts_like_a_model(std::string_view contents);

bool is_lfs_pointer(std::string_view contents);

}  // namespace onnxscope
